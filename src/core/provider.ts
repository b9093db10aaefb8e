import type { Awaitable, JsonObject, JsonSchema } from "../util/types.ts";
import type { AssistantMessage, ModelMessage } from "./messages.ts";
import type { Billing, Price, Usage } from "./usage.ts";

export type ApiProtocol =
  | "anthropic-messages"
  | "openai-completions"
  | "openai-responses"
  | "azure-openai-responses"
  | "google-generative-ai"
  | "google-vertex"
  | "bedrock-converse-stream";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

export const SERVICE_TIERS = ["standard", "flex"] as const;

/** A key that can expire. `current` is asked for each attempt, and `invalidate` is called after a 401 or 403. */
export interface CredentialSource {
  current(): Awaitable<string>;
  invalidate(): Awaitable<void>;
}

export interface ModelConfig {
  /** A built-in protocol, or one added with `registerProvider`. */
  api: ApiProtocol | (string & {});
  /** The backend's name, such as `anthropic` or `groq`. */
  provider: string;
  id: string;
  /** The model behind an `id` that does not name it, such as a deployment, an alias or an inference profile. */
  baseModel?: string;
  baseUrl?: string;
  apiKey?: string;
  /** Takes the place of `apiKey`. */
  credentials?: CredentialSource;
  headers?: Record<string, string>;
  /** Sends this model's requests in place of phi's own, such as to log them. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** Quirks and settings that only the protocol's adapter reads. */
  compat?: JsonObject;
  /** In tokens. Absent when unknown. */
  contextWindow?: number;
  maxOutputTokens?: number;
  /** Absent when unknown, which is not the same as free. */
  cost?: Price;
  /** `flex` is slower, at half the price. A request that it has no room for goes to the standard tier. */
  serviceTier?: (typeof SERVICE_TIERS)[number];
  /** How long the backend keeps a cached prompt that is not read, in milliseconds. */
  cacheLifetime?: number;
  /** The levels that the model accepts; empty if it cannot think, absent when unknown. */
  thinkingLevels?: readonly ThinkingLevel[];
  /** False for a text-only model. */
  images?: boolean;
  /** True if the backend has a JSON mode that leaves tools usable. */
  structuredOutput?: boolean;
  /** Answers in this process, in place of the protocol's adapter: scripted and replayed models. */
  stream?: Provider;
}

export type OutputFormat =
  | { type: "text" }
  | { type: "json_object" }
  | { type: "json_schema"; name: string; schema: JsonSchema; strict?: boolean };

export interface RequestOptions {
  /** The vendor's own default if absent; else moved to the nearest level that the model has. */
  thinking?: ThinkingLevel;
  /** The cap on one reply. */
  maxTokens?: number;
  temperature?: number;
  /** Prompt caching: `auto` by default, or the parts to mark. */
  cache?: "auto" | "disabled" | { system?: boolean; tools?: boolean; messages?: boolean };
}

/** A tool as the model is told of it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonSchema;
}

export interface ModelRequest extends RequestOptions {
  model: ModelConfig;
  sessionId: string;
  /** Empty for none. */
  system: string;
  messages: readonly ModelMessage[];
  /** The same array from turn to turn while the tools are unchanged. */
  tools: readonly ToolSpec[];
  output?: OutputFormat;
}

export interface Delta {
  type: "text" | "thinking" | "toolCall";
  delta: string;
}

export interface ModelStream {
  signal: AbortSignal;
  /** Await it before reading on: a slow reader applies backpressure. */
  onDelta(delta: Delta): Awaitable<void>;
  /** Reports a real event that is no delta, which keeps the idle timer from firing. Not for pings. */
  onActivity(): void;
  /** Reports any sign that the server is still there, such as a ping. That puts off the idle timer only so far. */
  onKeepAlive?(): void;
  /** The reply has begun. Should it be dropped, `used` tells what the vendor is likely to bill for it. */
  onAccepted?(used: () => Usage): void;
  /** Tells the user of something that the adapter had to leave out or change. */
  onNotice(message: string): void;
}

export interface Reply extends Pick<
  AssistantMessage,
  "content" | "stopReason" | "rawStopReason" | "usage" | "errorMessage" | "prefix"
> {
  billing?: Billing;
}

/** One attempt at one reply. It never retries, and fails with a `ProviderError` unless it was aborted. */
export type Provider = (request: ModelRequest, stream: ModelStream) => Promise<Reply>;

export function modelName(model: Pick<ModelConfig, "provider" | "id">): string {
  return `${model.provider}/${model.id}`;
}

/** The name by which a model's family and version are known. */
export function baseModelOf({ id, baseModel }: ModelConfig): string {
  return baseModel ?? id;
}

export function requestOptionsOf({ thinking, maxTokens, temperature, cache }: RequestOptions): RequestOptions {
  return { thinking, maxTokens, temperature, cache };
}
