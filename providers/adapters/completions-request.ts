import type * as Api from "openai/resources/chat/completions";
import {
  type AssistantMessage,
  type InputBlock,
  type ModelMessage,
  textOf,
  toolCallsOf,
} from "../../src/core/messages.ts";
import type { ModelConfig, ModelRequest, OutputFormat, ThinkingLevel } from "../../src/core/provider.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { type Compat, compatOf, type ThinkingFormat } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import { caches } from "../request/prepare.ts";
import { dataUrl, effortOf } from "./openai.ts";
import { systemPromptOf } from "./turns.ts";

type WireMessage = Api.ChatCompletionMessageParam;

/** How reasoning goes back: as OpenRouter's details, or in the field that it came in. */
export type ReasoningReplay = { details: JsonObject[] } | { field: string };

const THINKING_FIELDS: Record<ThinkingFormat, (level: ThinkingLevel, model: ModelConfig) => JsonObject> = {
  effort: (level) => ({ reasoning_effort: effortOf(level) }),
  openrouter: (level) => ({ reasoning: { effort: effortOf(level) } }),
  together: (level) => ({ reasoning: { enabled: level !== "off" } }),
  qwen: (level) => ({ enable_thinking: level !== "off" }),
  template: (level) => ({ chat_template_kwargs: { enable_thinking: level !== "off" } }),
  toggle: (level, { thinkingLevels = [] }) => {
    if (level === "off") return { thinking: { type: "disabled" } };
    const hasLevels = thinkingLevels.filter((other) => other !== "off").length > 1;
    return { thinking: { type: "enabled" }, ...(hasLevels && { reasoning_effort: level }) };
  },
};

function inputPart(block: InputBlock): Api.ChatCompletionContentPart {
  if (block.type === "text") return { type: "text", text: block.text };
  return { type: "image_url", image_url: { url: dataUrl(block) } };
}

function reasoningFields(message: AssistantMessage, { reasoningReplay }: Compat): JsonObject {
  const fields: JsonObject = reasoningReplay === "required" ? { reasoning_content: "" } : {};
  const block = message.content.find((other) => other.type === "thinking");
  const replay = block?.opaque as ReasoningReplay | undefined;
  if (!replay || reasoningReplay === "refused") return fields;
  if ("details" in replay) return { ...fields, reasoning_details: replay.details };
  return { ...fields, [replay.field]: block?.thinking };
}

const wireMessage = byIdentity((message: ModelMessage, compat: Compat): WireMessage => {
  if (message.role === "toolResult") {
    return {
      role: "tool",
      tool_call_id: message.toolCallId,
      content: textOf(message, "\n") || "(see the image below)",
    };
  }
  if (message.role === "user") {
    const plain = message.content.every((block) => block.type === "text");
    return { role: "user", content: plain ? textOf(message, "\n\n") : message.content.map(inputPart) };
  }
  const calls = toolCallsOf(message).map(({ id, name, arguments: args }): Api.ChatCompletionMessageToolCall => {
    return { id, type: "function", function: { name, arguments: JSON.stringify(args) } };
  });
  return {
    role: "assistant",
    content: textOf(message) || null,
    ...reasoningFields(message, compat),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
});

function conversation(messages: readonly ModelMessage[], compat: Compat): WireMessage[] {
  const wire: WireMessage[] = [];
  const push = (message: WireMessage): void => {
    const needsBridge = compat.bridgeToolResults && message.role === "user" && wire.at(-1)?.role === "tool";
    if (needsBridge) wire.push({ role: "assistant", content: "I have the results." });
    wire.push(message);
  };
  // A result holds only text, so its images follow the turn's last result.
  const images: InputBlock[] = [];
  messages.forEach((message, at) => {
    push(wireMessage(message, compat));
    if (message.role !== "toolResult") return;
    for (const block of message.content) if (block.type === "image") images.push(block);
    if (images.length === 0 || messages[at + 1]?.role === "toolResult") return;
    const caption = inputPart({ type: "text", text: "Images from the results above:" });
    push({ role: "user", content: [caption, ...images.splice(0).map(inputPart)] });
  });
  return wire;
}

/** Asks for everything up to and including the message at `index` to be cached. */
function mark(messages: { content?: unknown }[], index: number): void {
  const message = messages[index];
  if (!message) return;
  const parts: object[] = Array.isArray(message.content)
    ? (message.content as object[])
    : [{ type: "text", text: message.content }];
  messages[index] = { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
}

function responseFormat(output: OutputFormat | undefined): Api.ChatCompletionCreateParams["response_format"] {
  if (output?.type !== "json_schema") return output?.type === "json_object" ? output : undefined;
  const { type, ...json_schema } = output;
  return { type, json_schema };
}

export function completionsBody(request: ModelRequest): Api.ChatCompletionCreateParamsStreaming {
  const { model, temperature } = request;
  const compat = compatOf(model);
  const messages = conversation(request.messages, compat);
  const system = systemPromptOf(request);
  const role = compat.developerRole && model.thinkingLevels?.length ? "developer" : "system";
  if (system) messages.unshift({ role, content: system });
  if (compat.cacheControl && system && caches(request, "system")) mark(messages, 0);
  if (compat.cacheControl && caches(request, "messages")) mark(messages, messages.length - 1);
  // A chat template ignores a switch that it does not have, so an unknown model can be told not to think.
  const thinking = request.thinking ?? (compat.thinkingFormat === "template" ? "off" : undefined);
  const tools = request.tools.map((tool): Api.ChatCompletionTool => ({ type: "function", function: tool }));
  return {
    model: model.id,
    stream: true,
    stream_options: compat.noStreamOptions ? undefined : { include_usage: true },
    [compat.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    temperature,
    ...(thinking && compat.thinkingFormat && THINKING_FIELDS[compat.thinkingFormat](thinking, model)),
    response_format: responseFormat(request.output),
    tools: tools.length > 0 ? tools : undefined,
    messages,
  };
}
