import type { ModelConfig } from "../src/core/provider.ts";
import type { JsonObject } from "../src/util/types.ts";

export const THINKING_FORMATS = ["effort", "openrouter", "toggle", "together", "qwen", "template"] as const;
export type ThinkingFormat = (typeof THINKING_FORMATS)[number];

/** What phi sends by itself, and a request can do without. */
export const OPTIONAL_FIELDS = [
  "cacheKey",
  "cacheMarks",
  "eagerStreaming",
  "encryptedReasoning",
  "reasoningSummary",
] as const;
export type OptionalField = (typeof OPTIONAL_FIELDS)[number];

/** What the built-in adapters read from `ModelConfig.compat`. With no flag set, a request is as plain as it can be. */
export type Compat = {
  /** Where the key goes: `bearer`, `none`, or the name of a header. */
  auth?: string;
  /** Merged into the request body. */
  extraBody?: JsonObject;
  /** Call ids are exactly nine letters and digits. */
  shortCallIds?: boolean;
  /** What the backend refuses. */
  omit?: readonly OptionalField[];
  /** The backend has a flex tier, and its replies name the tier that they are billed at. */
  serviceTiers?: boolean;
  /** How a model on Claude's protocols is told to think, where its name does not show it. */
  thinkingStyle?: "budget" | "adaptive";

  // Chat Completions
  /** `max_completion_tokens` in place of `max_tokens`. */
  maxCompletionTokens?: boolean;
  /** Reasoning models take the system prompt in the `developer` role. */
  developerRole?: boolean;
  /** The backend refuses `stream_options`. */
  noStreamOptions?: boolean;
  /** How thinking is switched. Without it nothing is sent. */
  thinkingFormat?: ThinkingFormat;
  /**
   * `required`: every assistant message has `reasoning_content`. `chunks`: reasoning is part of the content, as Mistral
   * has it. `refused`: no message has reasoning in any field.
   */
  reasoningReplay?: "required" | "chunks" | "refused";
  /** A user message may not follow a tool result. */
  bridgeToolResults?: boolean;
  /** Prompt caching is asked for with Anthropic's `cache_control`. */
  cacheControl?: boolean;
  /** Where the backend takes the key that sends like prompts to the same cache: `body`, or the name of a header. */
  cacheKey?: string;
  /** Every call carries a thought signature, as Gemini demands. */
  signedCalls?: boolean;
  /** `usage.cost` is the bill, in USD. */
  reportsCost?: boolean;
  /** How many times the vendor's own count of the input the backend may arrive at, when it checks the window. */
  overcount?: number;

  // Bedrock and Vertex
  region?: string;
  /** The AWS profile for the default credential chain. */
  profile?: string;
  /** The Google Cloud project. */
  project?: string;
};

export function compatOf(model: ModelConfig): Compat {
  return model.compat ?? {};
}

export function accepts(model: ModelConfig, field: OptionalField): boolean {
  return !compatOf(model).omit?.includes(field);
}
