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
import { cacheKey, caches, hasBreakpoints } from "../request/cache.ts";
import { tierAskedOf } from "../service-tier.ts";
import { BREAKPOINT, cacheOptions, dataUrl, effortOf } from "./openai.ts";
import { NO_SIGNATURE, systemPromptOf, turnsToMark } from "./turns.ts";

type WireMessage = Api.ChatCompletionMessageParam;

/** How reasoning goes back: as OpenRouter's details, as LiteLLM's blocks or items, or in the field that it came in. */
export type ReasoningReplay =
  { details: JsonObject[] } | { blocks: JsonObject[] } | { items: JsonObject[] } | { field: string };

/** For a switch that only some models have levels beside. */
function effortIfAny(level: ThinkingLevel, { thinkingLevels = [] }: ModelConfig): JsonObject {
  const hasLevels = thinkingLevels.filter((other) => other !== "off").length > 1;
  return hasLevels && level !== "off" ? { reasoning_effort: level } : {};
}

const THINKING_FIELDS: Record<ThinkingFormat, (level: ThinkingLevel, model: ModelConfig) => JsonObject> = {
  effort: (level) => ({ reasoning_effort: effortOf(level) }),
  openrouter: (level) => ({ reasoning: { effort: effortOf(level) } }),
  together: (level) => ({ reasoning: { enabled: level !== "off" } }),
  qwen: (level, model) => ({ enable_thinking: level !== "off", ...effortIfAny(level, model) }),
  template: (level) => ({ chat_template_kwargs: { enable_thinking: level !== "off" } }),
  toggle: (level, model) => ({
    thinking: { type: level === "off" ? "disabled" : "enabled" },
    ...effortIfAny(level, model),
  }),
};

function inputPart(block: InputBlock): Api.ChatCompletionContentPart {
  if (block.type === "text") return { type: "text", text: block.text };
  return { type: "image_url", image_url: { url: dataUrl(block) } };
}

function reasoningFields(message: AssistantMessage, { reasoningReplay }: Compat): JsonObject {
  const fields: JsonObject = reasoningReplay === "required" ? { reasoning_content: "" } : {};
  const block = message.content.find((other) => other.type === "thinking");
  const replay = block?.opaque as ReasoningReplay | undefined;
  if (reasoningReplay === "chunks") {
    if (!block?.thinking) return fields;
    const thinking = { type: "thinking", thinking: [{ type: "text", text: block.thinking }] };
    return { content: [thinking, ...(textOf(message) ? [{ type: "text", text: textOf(message) }] : [])] };
  }
  if (!replay || reasoningReplay === "refused") return fields;
  if ("details" in replay) return { ...fields, reasoning_details: replay.details };
  if ("items" in replay) return { ...fields, reasoning_items: replay.items };
  if ("blocks" in replay) return { ...fields, thinking_blocks: replay.blocks };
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
  const calls = toolCallsOf(message).map(({ id, name, arguments: args, opaque }): Api.ChatCompletionMessageToolCall => {
    return {
      ...(opaque as JsonObject | undefined),
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    };
  });
  return {
    role: "assistant",
    content: textOf(message) || null,
    ...reasoningFields(message, compat),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
});

function withSignedCalls(message: WireMessage): WireMessage {
  if (message.role !== "assistant" || message.tool_calls?.every((call) => !("extra_content" in call)) !== true) {
    return message;
  }
  const extra_content = { google: { thought_signature: NO_SIGNATURE } };
  return { ...message, tool_calls: message.tool_calls.map((call) => ({ ...call, extra_content })) };
}

function conversation(messages: readonly ModelMessage[], compat: Compat): WireMessage[] {
  const wire: WireMessage[] = [];
  const push = (message: WireMessage): void => {
    const needsBridge = compat.bridgeToolResults && message.role === "user" && wire.at(-1)?.role === "tool";
    if (needsBridge) wire.push({ role: "assistant", content: "I have the results." });
    wire.push(compat.signedCalls ? withSignedCalls(message) : message);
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

/** Asks for everything up to and including this message to be cached. */
function marked(message: WireMessage, mark: object): WireMessage {
  const parts: object[] = Array.isArray(message.content) ? message.content : [{ type: "text", text: message.content }];
  return { ...message, content: parts.with(-1, { ...parts.at(-1), ...mark }) } as WireMessage;
}

function withCacheMarks(messages: WireMessage[], request: ModelRequest): WireMessage[] {
  const { cacheControl } = compatOf(request.model);
  if (!cacheControl && !takesBreakpoints(request.model)) return messages;
  const system = systemPromptOf(request) && caches(request, "system") ? messages.slice(0, 1) : [];
  const turns = cacheControl && caches(request, "messages") ? turnsToMark(messages) : [];
  const mark = cacheControl ? { cache_control: { type: "ephemeral" } } : BREAKPOINT;
  return messages.map((message) =>
    system.includes(message) || turns.includes(message) ? marked(message, mark) : message,
  );
}

/** A server of another kind may serve a model under one of OpenAI's names. */
function takesBreakpoints(model: ModelConfig): boolean {
  return compatOf(model).cacheKey === "body" && hasBreakpoints(model);
}

function responseFormat(output: OutputFormat | undefined): Api.ChatCompletionCreateParams["response_format"] {
  if (output?.type !== "json_schema") return output?.type === "json_object" ? output : undefined;
  const { type, ...json_schema } = output;
  return { type, json_schema };
}

export function completionsBody(request: ModelRequest): Api.ChatCompletionCreateParamsStreaming {
  const { model, thinking, temperature } = request;
  const compat = compatOf(model);
  const messages = conversation(request.messages, compat);
  const system = systemPromptOf(request);
  const role = compat.developerRole && model.thinkingLevels?.length ? "developer" : "system";
  if (system) messages.unshift({ role, content: system });
  const tools = request.tools.map((tool): Api.ChatCompletionTool => ({ type: "function", function: tool }));
  return {
    model: model.id,
    stream: true,
    stream_options: compat.noStreamOptions ? undefined : { include_usage: true },
    [compat.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    temperature,
    ...(thinking && compat.thinkingFormat && THINKING_FIELDS[compat.thinkingFormat](thinking, model)),
    service_tier: tierAskedOf(model),
    prompt_cache_key: compat.cacheKey === "body" ? cacheKey(request) : undefined,
    prompt_cache_options: takesBreakpoints(model) ? cacheOptions(request) : undefined,
    response_format: responseFormat(request.output),
    tools: tools.length > 0 ? tools : undefined,
    messages: withCacheMarks(messages, request),
  };
}
