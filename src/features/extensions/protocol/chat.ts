import type { JsonSchema } from "../../../util/types.ts";

/** The JSON inside model frames. It follows OpenAI's Chat Completions. */
export interface ChatMessage {
  role: "user" | "assistant" | "tool";
  content: string;
  reasoning_content?: string;
  tool_calls?: ChatToolCall[];
  tool_call_id?: string;
  /** `data` is base64. */
  images?: { data: string; mimeType: string }[];
}

/** In a reply this is a fragment: those of one `index` make up one call. */
export interface ChatToolCall {
  index?: number;
  id?: string;
  type?: string;
  function?: { name?: string; arguments?: string };
}

export interface ChatTool {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
}
