import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const folder = join(process.env.PHI_TEST_DATA ?? "/nonexistent", "recordings");
/** Each file with what it should decode to. Empty without `PHI_TEST_DATA`. */
export const recordings = existsSync(folder)
  ? Object.entries(await Bun.file(join(folder, "expected.json")).json())
  : [];

const BACKENDS = {
  anthropic: "anthropic",
  completions: "local",
  responses: "openai",
  gemini: "google",
  bedrock: "bedrock",
};

export function bodyOf(file, protocol) {
  const bytes = readFileSync(join(folder, file));
  if (!file.endsWith(".jsonl")) return bytes;
  const named = protocol === "anthropic" || protocol === "responses";
  const lines = bytes.toString().split("\n").filter(Boolean);
  const events = lines.map((line) => `${named ? `event: ${JSON.parse(line).type}\n` : ""}data: ${line}\n\n`);
  return Buffer.from(events.join("") + (protocol === "completions" ? "data: [DONE]\n\n" : ""));
}

export function modelFor(file, protocol) {
  return `${/^(vertex|azure(?=-responses))/.exec(file)?.[0] ?? BACKENDS[protocol]}/recorded`;
}
