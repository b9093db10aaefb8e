import type * as Api from "openai/resources/responses/responses";
import { type AssistantMessage, type InputBlock, type ModelMessage, textOf } from "../../src/core/messages.ts";
import type { ModelRequest } from "../../src/core/provider.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { accepts } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import { cacheKey, caches, hasBreakpoints } from "../request/cache.ts";
import { tierAskedOf } from "../service-tier.ts";
import { BREAKPOINT, cacheOptions, dataUrl, effortOf } from "./openai.ts";
import { systemPromptOf } from "./turns.ts";

const MIN_OUTPUT_TOKENS = 16;

function inputPart(block: InputBlock): Api.ResponseInputText | Api.ResponseInputImage {
  if (block.type === "text") return { type: "input_text", text: block.text };
  return { type: "input_image", detail: "auto", image_url: dataUrl(block) };
}

/** Nothing is stored at the vendor, so an item that does not carry its reasoning cannot be sent back. */
function carriesReasoning(opaque: unknown): boolean {
  const item = opaque as Api.ResponseReasoningItem | undefined;
  return Boolean(item?.encrypted_content || item?.content?.length);
}

/** A reasoning item and the item after it name each other by id: they are sent together, or without ids. */
function replyItems({ content }: AssistantMessage): unknown[] {
  const blocks = content.filter((block) => block.type !== "text" || block.text.trim());
  const whole = blocks.every((block) => (block.type === "thinking" ? carriesReasoning(block.opaque) : block.opaque));
  const answered = blocks.slice(0, blocks.findLastIndex((block) => block.type !== "thinking") + 1);
  return answered.flatMap((block) => {
    if (block.type === "thinking") return whole ? [block.opaque] : [];
    const { id, status, ...labels } = (block.opaque ?? {}) as JsonObject;
    const fields = whole && id ? { id, status, ...labels } : labels;
    if (block.type === "toolCall") {
      const { name, arguments: args } = block;
      return [{ type: "function_call", ...fields, call_id: block.id, name, arguments: JSON.stringify(args) }];
    }
    const parts = [{ type: "output_text", text: block.text, annotations: [] }];
    return [{ type: "message", role: "assistant", ...fields, content: "id" in fields ? parts : block.text }];
  });
}

const itemsOf = byIdentity((message: ModelMessage): Api.ResponseInputItem[] => {
  if (message.role === "assistant") return replyItems(message) as Api.ResponseInputItem[];
  if (message.role === "user") return [{ role: "user", content: message.content.map(inputPart) }];
  const plain = message.content.every((block) => block.type === "text");
  const output = plain ? textOf(message, "\n") : message.content.map(inputPart);
  return [{ type: "function_call_output", call_id: message.toolCallId, output }];
});

function reasoningFields({ model, thinking }: ModelRequest): Pick<Api.ResponseCreateParams, "reasoning" | "include"> {
  const { thinkingLevels } = model;
  if (thinkingLevels?.length === 0) return {};
  // A model that is not in the table may not reason at all, and would refuse to be asked for a summary.
  const summarizes = (thinking ? thinking !== "off" : thinkingLevels) && accepts(model, "reasoningSummary");
  const reasoning = { effort: thinking && effortOf(thinking), summary: summarizes ? ("auto" as const) : undefined };
  return {
    reasoning: thinking || summarizes ? reasoning : undefined,
    include: accepts(model, "encryptedReasoning") ? ["reasoning.encrypted_content"] : undefined,
  };
}

export function responsesBody(request: ModelRequest): Api.ResponseCreateParamsStreaming {
  const { model, output, maxTokens, temperature } = request;
  const system = systemPromptOf(request);
  const input = request.messages.flatMap((message) => itemsOf(message));
  const shared = hasBreakpoints(model) && caches(request, "system");
  if (system) {
    input.unshift({ role: "system", content: shared ? [{ type: "input_text", text: system, ...BREAKPOINT }] : system });
  }
  const tools = request.tools.map((tool): Api.Tool => ({ type: "function", ...tool, strict: false }));
  // Left out, `strict` would be on, and refuse most schemas.
  const format = output?.type === "json_schema" ? { ...output, strict: output.strict ?? false } : output;
  return {
    model: model.id,
    stream: true,
    store: false,
    max_output_tokens: maxTokens && Math.max(maxTokens, MIN_OUTPUT_TOKENS),
    temperature,
    ...reasoningFields(request),
    service_tier: tierAskedOf(model),
    prompt_cache_key: cacheKey(request),
    prompt_cache_options: cacheOptions(request),
    text: format && { format },
    tools: tools.length > 0 ? tools : undefined,
    input,
  };
}
