import { isObject, type JsonObject } from "../../../src/util/types.ts";
import { versionOf } from "./protocol.ts";
import type { Tokens } from "./script.ts";
import { digest } from "./signatures.ts";

// The vendors' prefix caches, by their published rules. It checks nothing, so it can bill any client's requests.

export const BYTES_PER_TOKEN = 4;
const MARKS = ["cache_control", "prompt_cache_breakpoint"];

interface Rules {
  /** A shorter prefix is not cached. */
  minTokens: number;
  lifetimeMs: number;
  /** How many blocks before a mark are searched. */
  lookback: number;
  /** Where the vendor caches without being asked to. */
  implicit: "nowhere" | "end" | "everywhere";
}

const CLAUDE: Rules = { minTokens: 512, lifetimeMs: 300_000, lookback: 20, implicit: "nowhere" };
const GPT: Rules = { minTokens: 1024, lifetimeMs: 1_800_000, lookback: Infinity, implicit: "end" };
/** Earlier GPTs, Gemini and most others, which charge nothing for a write. */
const AUTOMATIC: Rules = { minTokens: 1024, lifetimeMs: 300_000, lookback: Infinity, implicit: "everywhere" };

function rulesFor(model: string, body: JsonObject): Rules {
  if (/claude|application-inference-profile/.test(model)) return CLAUDE;
  if (!(versionOf("gpt", model) >= 5.6)) return AUTOMATIC;
  const explicit = isObject(body.prompt_cache_options) && body.prompt_cache_options.mode === "explicit";
  return explicit ? { ...GPT, implicit: "nowhere" } : GPT;
}

interface Block {
  text: string;
  marked: boolean;
}

/** A message is its own fields, then each part of its content. A bare string is the same as one text part. */
function partsOf(item: unknown): unknown[] {
  if (typeof item === "string") return [{ text: item }];
  if (!isObject(item) || !("role" in item)) return [item];
  const { content, parts, ...head } = item;
  return [head, ...[content ?? parts ?? []].flat().flatMap(partsOf)];
}

/** The prompt in the order in which the model reads it. */
function blocksOf(body: JsonObject): Block[] {
  const tools = body.tools ?? (isObject(body.toolConfig) ? body.toolConfig.tools : undefined);
  const sections = [
    tools,
    body.system,
    body.instructions,
    body.systemInstruction,
    body.messages,
    body.input,
    body.contents,
  ];
  const blocks: Block[] = [];
  for (const part of sections.flatMap((section) => section ?? []).flatMap(partsOf)) {
    const last = blocks.at(-1);
    if (isObject(part) && "cachePoint" in part) {
      if (last) last.marked = true;
      continue;
    }
    let marked = false;
    const text = JSON.stringify(part, (key, value: unknown) => {
      if (MARKS.includes(key)) marked ||= Boolean(value);
      return MARKS.includes(key) || (key === "type" && /^(input_)?text$/.test(String(value))) ? undefined : value;
    });
    blocks.push({ text, marked });
  }
  return blocks;
}

export interface CachedRequest {
  usage: Pick<Tokens, "input" | "cacheRead" | "cacheWrite">;
  /** Call it when the reply begins: until then, no other request can read what this one writes. */
  write(): void;
}

export class PromptCache {
  readonly #expiries = new Map<string, number>();
  readonly #lifetimeMs?: number;

  /** `lifetimeMs` replaces the vendors' own. */
  constructor(lifetimeMs?: number) {
    this.#lifetimeMs = lifetimeMs;
  }

  lookUp(model: string, body: JsonObject): CachedRequest {
    const rules = rulesFor(model, body);
    const blocks = blocksOf(body);
    // OpenAI sends requests with different keys to different machines.
    let [hash, tokens] = [digest(model, body.prompt_cache_key), 0];
    const prefixes = blocks.map(({ text, marked }, at) => {
      const atEnd = at === blocks.length - 1 && (rules.implicit === "end" || Boolean(body.cache_control));
      hash = digest(hash, text);
      tokens += Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
      return { hash, tokens, kept: tokens >= rules.minTokens && (marked || atEnd || rules.implicit === "everywhere") };
    });
    const hit = prefixes.findLast(
      (prefix, at) =>
        (this.#expiries.get(prefix.hash) ?? 0) > Date.now() &&
        prefixes.slice(at, at + rules.lookback + 1).some(({ kept }) => kept),
    );
    const kept = prefixes.filter((prefix) => prefix.kept || prefix === hit);
    const cacheRead = hit?.tokens ?? 0;
    const cacheWrite = rules.implicit === "everywhere" ? 0 : (kept.at(-1)?.tokens ?? 0) - cacheRead;
    return {
      usage: { input: tokens - cacheRead - cacheWrite, cacheRead, cacheWrite },
      write: () => {
        for (const prefix of kept) this.#expiries.set(prefix.hash, Date.now() + (this.#lifetimeMs ?? rules.lifetimeMs));
      },
    };
  }
}
