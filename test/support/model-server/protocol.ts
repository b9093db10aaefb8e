import type { ApiProtocol } from "../../../src/core/provider.ts";
import type { Conversation, WireRequest } from "./request.ts";
import type { Failure, Tokens } from "./script.ts";

export const API_KEY = "test-key-5f0c9a7e41d2b863";

export type Frame = string | Uint8Array;

/** A scripted reply with every default filled in. */
export interface Answer {
  model: string;
  thinking?: string;
  text?: string;
  calls: { id: string; name: string; json: string }[];
  stop?: string;
  usage?: Tokens;
  tier?: string;
  cost?: number;
  chunkSize?: number;
  /** Binds reasoning to its text and to the request that it answers. */
  sign(thinking: string): string;
}

/** A stream in two parts, so that a fault can take the place of its end. */
export interface Frames {
  content: Frame[];
  end: Frame[];
}

export interface Protocol {
  name: ApiProtocol;
  path: RegExp;
  contentType: string;
  requestIdHeader: string;
  callIdPrefix(model: string): string;
  ping: Frame;
  env(url: string): Record<string, string>;
  /** Throws a `Refusal` unless the request carries a credential, which must be `key` if there is one. */
  authenticate(request: WireRequest, key: string | undefined): void;
  /** Throws a `Refusal` for whatever the real service would refuse. */
  read(request: WireRequest): Conversation;
  encode(answer: Answer): Frames;
  error(failure: Failure): { body: object; headers?: Record<string, string> };
  errorFrame(failure: Failure): Frame;
  overflow(tokens: number, window: number): Omit<Failure, "status">;
}

export const EVENT_STREAM = "text/event-stream";
export const SSE_COMMENT = ": keep-alive\n\n";

export function sseData(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function sseEvent(type: string, fields?: object): string {
  return `event: ${type}\n${sseData({ type, ...fields })}`;
}

/** Splits between code points, as a tokenizer's output is. */
export function deltas(text: string | undefined, size: number | undefined): string[] {
  if (!text) return [];
  return size ? (text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? []) : [text];
}

export interface StopWords {
  done: string;
  calls: string;
  length: string;
  refusal: string;
}

export function stopWord({ stop, calls }: Answer, words: StopWords): string {
  if (stop === "length" || stop === "refusal") return words[stop];
  return stop ?? (calls.length > 0 ? words.calls : words.done);
}

/** For protocols that count cached tokens as part of the input. */
export function wholeInput({ input, cacheRead, cacheWrite }: Tokens): number {
  return input + cacheRead + cacheWrite;
}

/** The version in a model's id: 5.6 for `gpt-5.6-sol`, and NaN, which fails every comparison, for another family. */
export function versionOf(family: "gpt" | "gemini", model: string): number {
  return Number(new RegExp(`(?:^|\\.)${family}-(\\d+(?:\\.\\d+)?)`).exec(model)?.[1]);
}
