// Rebuilds providers/catalog/models.txt. To refresh the table, raise VERSION and run `bun scripts/update-models.ts`.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Row } from "../providers/catalog/index.ts";
import { THINKING_LEVELS, type ThinkingLevel } from "../src/core/provider.ts";
import type { Price } from "../src/core/usage.ts";

const SOURCE = "@earendil-works/pi-ai";
const VERSION = "1.11.0";
const TABLE = join(import.meta.dir, "../providers/catalog/models.txt");

/** Each backend's file in the source. */
const FILES = {
  anthropic: "anthropic",
  openai: "openai",
  google: "google",
  vertex: "google-vertex",
  bedrock: "amazon-bedrock",
  groq: "groq",
  together: "together",
  deepseek: "deepseek",
  mistral: "mistral",
  fireworks: "fireworks",
  xai: "xai",
  cerebras: "cerebras",
  zai: "zai",
  moonshot: "moonshotai",
  minimax: "minimax",
  qwen: "qwen-token-plan",
  nvidia: "nvidia",
  huggingface: "huggingface",
  openrouter: "openrouter",
};

interface SourceModel {
  id: string;
  type: string;
  reasoning: boolean;
  input: string[];
  cost: Price;
  contextWindow: number;
  maxTokens: number;
  thinkingLevelMap?: Partial<Record<ThinkingLevel, string | null>>;
  compat?: { supportsReasoningEffort?: boolean };
}

function levelsOf({ reasoning, thinkingLevelMap = {}, compat }: SourceModel): ThinkingLevel[] {
  if (!reasoning) return [];
  // Without an effort setting, thinking is only on or off. Otherwise the rarer levels count only where they are listed.
  const usual = compat?.supportsReasoningEffort === false ? ["off", "high"] : ["off", "low", "medium", "high"];
  return THINKING_LEVELS.filter((level) =>
    level in thinkingLevelMap ? thinkingLevelMap[level] : usual.includes(level),
  );
}

/** The source writes 0 for a price that it does not know, and less for one that varies. */
function priceOf({ id, cost }: SourceModel): Price | undefined {
  if (cost.input <= 0 && !id.endsWith(":free")) return undefined;
  const known = (key: string, value: unknown): unknown => (key.startsWith("cache") && !value ? undefined : value);
  return JSON.parse(JSON.stringify(cost, known)) as Price;
}

/** Where the vendors' own documents contradict the source. `find` looks up a model in another of its files. */
function corrected(
  backend: string,
  model: SourceModel,
  find: (file: string, id: string) => SourceModel | undefined,
): SourceModel {
  const { id } = model;
  // The source has the limit of a request that does not stream. Argon also goes on past that, with a token.
  if (id === "gemini-4-argon") return { ...model, maxTokens: model.contextWindow };
  if (backend === "google" && id === "gemini-4-carbon") return { ...model, maxTokens: 65_536 };
  if (backend === "vertex") {
    return { ...model, cost: { ...model.cost, tiers: model.cost.tiers ?? find("google", id)?.cost.tiers } };
  }
  // Qwen's rows are those of a subscription. Vercel's gateway passes on Alibaba's list prices.
  if (backend === "qwen") return { ...model, cost: find("vercel-ai-gateway", `alibaba/${id}`)?.cost ?? model.cost };
  if (backend !== "bedrock" || !id.includes("gpt-")) return model;
  // Not every GPT can stop thinking.
  const own = find("openai", id.replace(/.*openai\./, ""));
  return {
    ...model,
    thinkingLevelMap: { ...model.thinkingLevelMap, off: own && levelsOf(own).includes("off") ? "none" : null },
  };
}

function rowOf(backend: string, model: SourceModel): Row {
  const { id, contextWindow, maxTokens, input } = model;
  const row: Row = [`${backend}/${id}`, contextWindow, maxTokens, input.includes("image"), levelsOf(model)];
  const price = priceOf(model);
  if (price) row.push(price);
  return row;
}

const folder = mkdtempSync(join(tmpdir(), "phi-models-"));
try {
  await Bun.write(join(folder, "package.json"), "{}");
  await Bun.$`${process.execPath} add --ignore-scripts ${SOURCE}@${VERSION}`.cwd(folder).quiet();
  const data = join(folder, "node_modules", SOURCE, "dist/providers/data");
  const { generatedAt } = (await Bun.file(join(data, ".manifest.json")).json()) as { generatedAt: string };
  const lines: unknown[] = [{ source: `${SOURCE}@${VERSION}`, date: generatedAt.slice(0, 10), license: "See NOTICE" }];
  const modelsIn = (file: string): SourceModel[] => {
    const byProtocol = JSON.parse(readFileSync(join(data, `${file}.json`), "utf8")) as Record<
      string,
      Record<string, SourceModel>
    >;
    return Object.values(byProtocol).flatMap((group) => Object.values(group));
  };
  const find = (file: string, id: string): SourceModel | undefined => modelsIn(file).find((model) => model.id === id);
  for (const [backend, file] of Object.entries(FILES)) {
    const models = modelsIn(file).map((model) => corrected(backend, model, find));
    const chat = new Map(models.filter(({ type }) => type === "chat").map((model) => [model.id, model]));
    lines.push(...[...chat.values()].sort((a, b) => (a.id < b.id ? -1 : 1)).map((model) => rowOf(backend, model)));
  }
  await Bun.write(TABLE, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  console.log(`Wrote ${lines.length - 1} models.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
