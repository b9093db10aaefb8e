import type { ModelConfig } from "../src/core/provider.ts";
import type { JsonObject } from "../src/util/types.ts";

export const THINKING_FORMATS = ["effort", "openrouter", "toggle", "together", "qwen", "template"] as const;
export type ThinkingFormat = (typeof THINKING_FORMATS)[number];

/** What the built-in adapters read from `ModelConfig.compat`. With no flag set, a request is as plain as it can be. */
export type Compat = {
  /** Where the key goes: `bearer`, `none`, or the name of a header. */
  auth?: string;
  /** Merged into the request body. */
  extraBody?: JsonObject;
  /** Call ids are exactly nine letters and digits. */
  shortCallIds?: boolean;

  // Chat Completions
  /** `max_completion_tokens` in place of `max_tokens`. */
  maxCompletionTokens?: boolean;
  /** Reasoning models take the system prompt in the `developer` role. */
  developerRole?: boolean;
  /** The backend refuses `stream_options`. */
  noStreamOptions?: boolean;
  /** How thinking is switched. Without it nothing is sent. */
  thinkingFormat?: ThinkingFormat;
  /** `required`: every assistant message has `reasoning_content`. `refused`: none has reasoning in any field. */
  reasoningReplay?: "required" | "refused";
  /** A user message may not follow a tool result. */
  bridgeToolResults?: boolean;
  /** Prompt caching is asked for with Anthropic's `cache_control`. */
  cacheControl?: boolean;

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
