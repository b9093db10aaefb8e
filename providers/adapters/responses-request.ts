import type * as Api from "openai/resources/responses/responses";
import { type AssistantMessage, type InputBlock, type ModelMessage, textOf } from "../../src/core/messages.ts";
import type { ModelRequest } from "../../src/core/provider.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { byIdentity } from "../memo.ts";
import { dataUrl, effortOf } from "./openai.ts";
import { systemPromptOf } from "./turns.ts";

const MIN_OUTPUT_TOKENS = 16;
const MAX_CACHE_KEY_LENGTH = 64;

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

export function responsesBody(request: ModelRequest): Api.ResponseCreateParamsStreaming {
  const { model, thinking, output, maxTokens, temperature } = request;
  const system = systemPromptOf(request);
  const input = request.messages.flatMap((message) => itemsOf(message));
  if (system) input.unshift({ role: "system", content: system });
  const tools = request.tools.map((tool): Api.Tool => ({ type: "function", ...tool, strict: false }));
  // Left out, `strict` would be on, and refuse most schemas.
  const format = output?.type === "json_schema" ? { ...output, strict: output.strict ?? false } : output;
  return {
    model: model.id,
    stream: true,
    store: false,
    max_output_tokens: maxTokens && Math.max(maxTokens, MIN_OUTPUT_TOKENS),
    temperature,
    ...(thinking && { reasoning: { effort: effortOf(thinking), summary: thinking === "off" ? undefined : "auto" } }),
    ...(thinking && { include: ["reasoning.encrypted_content"] }),
    prompt_cache_key: request.cache === "disabled" ? undefined : request.sessionId.slice(0, MAX_CACHE_KEY_LENGTH),
    text: format && { format },
    tools: tools.length > 0 ? tools : undefined,
    input,
  };
}
