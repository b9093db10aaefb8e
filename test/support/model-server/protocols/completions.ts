import { z } from "zod";
import {
  type Answer,
  deltas,
  EVENT_STREAM,
  type Frames,
  type Protocol,
  SSE_COMMENT,
  sseData,
  stopWord,
  versionOf,
  wholeInput,
} from "../protocol.ts";
import { addText, type Conversation, seen, type SeenMessage, type WireRequest } from "../request.ts";
import {
  bearer,
  blocks,
  callArguments,
  checkKey,
  dataUrlImage,
  demand,
  jsonObject,
  objectSchema,
  parse,
  toolName,
  visibleText,
} from "../rules.ts";
import { isSignatureOf } from "../signatures.ts";
import { breakpoint, checkBreakpoints, checkStrictSchema, effort, openAiError, tierAndCache } from "./openai.ts";

const callId = z.string().min(1).max(40);
const text = z.strictObject({
  type: z.literal("text"),
  text: visibleText,
  cache_control: jsonObject.optional(),
  ...breakpoint,
});
const thinkingChunk = z.strictObject({ type: z.literal("thinking"), thinking: z.array(text) });
const image = z.strictObject({
  type: z.literal("image_url"),
  image_url: z.strictObject({ url: z.string(), detail: z.string().optional() }),
});
const toolCall = z.strictObject({
  id: callId,
  type: z.literal("function"),
  function: z.strictObject({ name: toolName, arguments: z.string() }),
  extra_content: z.strictObject({ google: z.strictObject({ thought_signature: z.string() }) }).optional(),
});
const turn = z.discriminatedUnion("role", [
  z.strictObject({ role: z.enum(["system", "developer"]), content: blocks(text) }),
  z.strictObject({ role: z.literal("user"), content: blocks(z.discriminatedUnion("type", [text, image])) }),
  z.strictObject({ role: z.literal("tool"), tool_call_id: callId, name: toolName.optional(), content: blocks(text) }),
  z.strictObject({
    role: z.literal("assistant"),
    content: z.union([z.string(), z.array(z.discriminatedUnion("type", [text, thinkingChunk]))]).nullish(),
    tool_calls: z.array(toolCall).min(1).optional(),
    reasoning_content: z.string().optional(),
    reasoning: z.string().optional(),
    reasoning_text: z.string().optional(),
    reasoning_details: z.array(jsonObject).optional(),
  }),
]);
const tool = z.strictObject({
  type: z.literal("function"),
  function: z.strictObject({
    name: toolName,
    description: z.string().optional(),
    parameters: objectSchema,
    strict: z.boolean().optional(),
  }),
  cache_control: jsonObject.optional(),
});
// Loose, since each compatible backend has fields of its own.
const requestBody = z.looseObject({
  model: z.string().min(1),
  stream: z.literal(true),
  stream_options: z.strictObject({ include_usage: z.boolean() }).optional(),
  messages: z.array(turn),
  tools: z.array(tool).min(1).optional(),
  max_tokens: z.int().min(1).optional(),
  max_completion_tokens: z.int().min(1).optional(),
  reasoning_effort: effort.optional(),
  ...tierAndCache,
});

type Request = z.infer<typeof requestBody>;

function isMistral(model: string): boolean {
  return /^(mi|magi|dev|code)stral-/.test(model);
}

function read({ body, raw }: WireRequest): Conversation {
  const request = parse(requestBody, body);
  const tools = (request.tools ?? []).map((each) => each.function);
  demand(request.tools || !request.tool_choice, "'tool_choice' is only allowed when 'tools' are specified");
  for (const { strict, parameters } of tools) if (strict) checkStrictSchema(parameters);
  checkGpt(request);
  checkBreakpoints(request.model, raw);
  checkCalls(request);
  if (isMistral(request.model)) checkMistral(request);

  const system = seen("user");
  const messages: SeenMessage[] = [];
  for (const each of request.messages) {
    if (each.role === "assistant") messages.push(readAssistant(each));
    else if (each.role === "user") messages.push(withParts(seen("user"), each.content));
    else if (each.role === "tool") messages.push(withParts(seen("tool", { callId: each.tool_call_id }), each.content));
    else withParts(system, each.content);
  }
  return { model: request.model, system: system.text, tools, messages };
}

function withParts(message: SeenMessage, parts: z.infer<typeof text | typeof image>[]): SeenMessage {
  for (const part of parts) {
    if (part.type === "text") addText(message, part.text);
    else message.images.push(dataUrlImage(part.image_url.url));
  }
  return message;
}

function readAssistant(message: Extract<z.infer<typeof turn>, { role: "assistant" }>): SeenMessage {
  const parts =
    typeof message.content === "string" ? [{ type: "text" as const, text: message.content }] : (message.content ?? []);
  const chunks = parts
    .flatMap((part) => (part.type === "thinking" ? part.thinking : []))
    .map((part) => part.text)
    .join("");
  const thinking = message.reasoning_content || message.reasoning || message.reasoning_text || chunks;
  return seen("assistant", {
    text: parts.map((part) => (part.type === "text" ? part.text : "")).join(""),
    reasoning: thinking ? [{ text: thinking }] : [],
    calls: (message.tool_calls ?? []).map(({ id, function: { name, arguments: json } }) => ({
      id,
      name,
      args: callArguments(json),
    })),
  });
}

function checkGpt({ model, tools, reasoning_effort, max_tokens }: Request): void {
  const version = versionOf("gpt", model);
  const reasons = reasoning_effort ? version >= 5.4 && reasoning_effort !== "none" : version >= 5.6;
  demand(!(tools && reasons), `Function tools with reasoning are not supported for ${model}. Use /v1/responses.`);
  demand(!(max_tokens && version >= 5), "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
}

function checkCalls({ model, messages }: Request): void {
  for (const message of messages) {
    if (message.role !== "assistant") continue;
    const inChunks = Array.isArray(message.content) && message.content.some(({ type }) => type === "thinking");
    demand(!inChunks || isMistral(model), "Invalid value: 'thinking'. Supported values are: 'text' and 'refusal'.");
    const [first] = message.tool_calls ?? [];
    if (!first || !(versionOf("gemini", model) >= 3)) continue;
    const signature = first.extra_content?.google.thought_signature;
    demand(signature, "Function call is missing a thought_signature in functionCall parts.");
    const isOwn = isSignatureOf(signature, "openai-completions", first.function.name);
    demand(isOwn || signature === "skip_thought_signature_validator", "Corrupted thought signature");
  }
}

function checkMistral(request: Request): void {
  demand(!("store" in request), "store: Extra inputs are not permitted", 422);
  for (const [index, message] of request.messages.entries()) {
    demand(!("reasoning_content" in message), "reasoning_content: Extra inputs are not permitted", 422);
    if (message.role !== "tool") continue;
    demand(/^[a-z\d]{9}$/i.test(message.tool_call_id), "Tool call id must be a-z, A-Z, 0-9, with a length of 9");
    demand(request.messages[index + 1]?.role !== "user", "Unexpected role 'user' after role 'tool'");
  }
}

const STOPS = { done: "stop", calls: "tool_calls", length: "length", refusal: "content_filter" };

function encode(answer: Answer): Frames {
  const { model, usage, chunkSize } = answer;
  const head = {
    id: "chatcmpl-scripted",
    object: "chat.completion.chunk",
    created: 1_800_000_000,
    model,
    service_tier: answer.tier,
  };
  const reasoning = (text: string): object =>
    isMistral(model)
      ? { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] }
      : { reasoning_content: text };
  const signed = (name: string, index: number): object | false =>
    index === 0 &&
    versionOf("gemini", model) >= 3 && { extra_content: { google: { thought_signature: answer.sign(name) } } };
  const chunk = (delta: object, finish: string | null = null): string =>
    sseData({ ...head, choices: [{ index: 0, delta, finish_reason: finish }] });
  const content = [
    chunk({ role: "assistant", content: "" }),
    ...deltas(answer.thinking, chunkSize).map((part) => chunk(reasoning(part))),
    ...deltas(answer.text, chunkSize).map((part) => chunk({ content: part })),
    ...answer.calls.flatMap(({ id, name, json }, index) => [
      chunk({
        tool_calls: [{ index, id, type: "function", function: { name, arguments: "" }, ...signed(name, index) }],
      }),
      ...deltas(json, chunkSize).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })),
    ]),
  ];
  const counts = usage && {
    prompt_tokens: wholeInput(usage),
    completion_tokens: usage.output,
    total_tokens: wholeInput(usage) + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    cost: answer.cost,
    completion_tokens_details: { reasoning_tokens: usage.reasoning },
  };
  const usageChunk = counts ? [sseData({ ...head, choices: [], usage: counts })] : [];
  return { content, end: [chunk({}, stopWord(answer, STOPS)), ...usageChunk, "data: [DONE]\n\n"] };
}

export const completions: Protocol = {
  name: "openai-completions",
  path: /\/chat\/completions$/,
  contentType: EVENT_STREAM,
  requestIdHeader: "x-request-id",
  callIdPrefix: (model) => (isMistral(model) ? "" : "call_"),
  ping: SSE_COMMENT,
  env: (url) => ({ PHI_MODEL: "local/test-model", PHI_BASE_URL: `${url}/v1` }),
  authenticate(request, key) {
    // A local server asks for no key unless it was given one.
    if (key !== undefined) checkKey(request.headers["api-key"] ?? bearer(request), key);
  },
  read,
  encode,
  error: (failure) => ({ body: { error: openAiError(failure) } }),
  errorFrame: (failure) => sseData({ error: openAiError(failure) }),
  overflow: (tokens, window) => ({
    code: "context_length_exceeded",
    message: `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,
  }),
};
