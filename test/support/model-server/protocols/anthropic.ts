import { z } from "zod";
import {
  type Answer,
  API_KEY,
  deltas,
  EVENT_STREAM,
  type Frames,
  type Protocol,
  sseEvent,
  stopWord,
} from "../protocol.ts";
import { addText, type Conversation, isBlank, seen, type SeenMessage, type WireRequest } from "../request.ts";
import { bearer, blocks, checkKey, demand, jsonObject, objectSchema, parse, toolName, visibleText } from "../rules.ts";
import type { Failure } from "../script.ts";
import { digest } from "../signatures.ts";
import { checkClaude, claudeFields } from "./claude.ts";

const API_VERSIONS = ["2023-06-01", "2026-10-21"];

const cacheable = {
  cache_control: z.strictObject({ type: z.literal("ephemeral"), ttl: z.enum(["5m", "1h"]).optional() }).nullish(),
};
const callId = z.string().regex(/^[\w-]+$/);
const text = z.strictObject({ type: z.literal("text"), text: visibleText, ...cacheable });
const image = z.strictObject({
  type: z.literal("image"),
  source: z.strictObject({ type: z.literal("base64"), media_type: z.string(), data: z.base64() }),
  ...cacheable,
});
const toolResult = z.strictObject({
  type: z.literal("tool_result"),
  tool_use_id: callId,
  content: blocks(z.discriminatedUnion("type", [text, image])),
  is_error: z.boolean().optional(),
  ...cacheable,
});
const assistantBlock = z.discriminatedUnion("type", [
  text,
  z.strictObject({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
  z.strictObject({ type: z.literal("redacted_thinking"), data: z.string().min(1) }),
  z.strictObject({ type: z.literal("tool_use"), id: callId, name: toolName, input: jsonObject, ...cacheable }),
]);
const turn = z.discriminatedUnion("role", [
  z.strictObject({ role: z.literal("user"), content: blocks(z.discriminatedUnion("type", [text, image, toolResult])) }),
  z.strictObject({ role: z.literal("assistant"), content: blocks(assistantBlock) }),
]);
const tool = z.strictObject({
  type: z.literal("custom").optional(),
  name: toolName,
  description: z.string().optional(),
  input_schema: objectSchema,
  strict: z.boolean().optional(),
  eager_input_streaming: z.boolean().optional(),
  ...cacheable,
});
const requestBody = claudeFields.extend({
  model: z.string().min(1),
  max_tokens: z.int().min(1).max(128_000),
  stream: z.literal(true),
  system: blocks(text).optional(),
  messages: z.array(turn),
  tools: z.array(tool).min(1).optional(),
  tool_choice: z.looseObject({ type: z.enum(["auto", "any", "tool", "none"]) }).optional(),
  temperature: z.number().optional(),
  top_p: z.number().optional(),
  stop_sequences: z.array(z.string()).optional(),
  metadata: z.strictObject({ user_id: z.string() }).optional(),
  ...cacheable,
});

type Turn = z.infer<typeof turn>;

function read({ body, headers, raw }: WireRequest): Conversation {
  demand(API_VERSIONS.includes(headers["anthropic-version"] ?? ""), "anthropic-version: header is required");
  const request = parse(requestBody, body);
  const conversation = {
    model: request.model,
    system: (request.system ?? []).map((block) => block.text).join("\n"),
    tools: (request.tools ?? []).map(({ name, description, input_schema }) => ({
      name,
      description,
      parameters: input_schema,
    })),
    messages: request.messages.flatMap((each, index) => readTurn(each, request.messages[index - 1])),
  };
  checkClaude(conversation, {
    ...request,
    protocol: "anthropic-messages",
    maxTokens: request.max_tokens,
    betas: (headers["anthropic-beta"] ?? "").split(/,\s*/),
    cacheMarkers: raw.split('"cache_control":{"type":"ephemeral"').length - 1,
    sampling: (request.temperature ?? request.top_p) !== undefined,
    forcedTool: ["any", "tool"].includes(request.tool_choice?.type ?? ""),
  });
  return conversation;
}

function readTurn({ role, content }: Turn, previous: Turn | undefined): SeenMessage[] {
  const results: SeenMessage[] = [];
  const message = seen(role);
  for (const block of content) {
    if (block.type !== "tool_result") {
      addBlock(message, block);
      continue;
    }
    demand(previous?.role === "assistant" && isBlank(message), "`tool_result` blocks must come first, in one message");
    const result = seen("tool", { callId: block.tool_use_id, isError: block.is_error ?? false });
    for (const part of block.content) addBlock(result, part);
    demand(!result.isError || result.images.length === 0, "All content must be type `text` if `is_error` is true");
    results.push(result);
  }
  return isBlank(message) ? results : [...results, message];
}

function addBlock(message: SeenMessage, block: z.infer<typeof assistantBlock | typeof image>): void {
  if (block.type === "text") addText(message, block.text);
  if (block.type === "image") message.images.push({ mimeType: block.source.media_type, data: block.source.data });
  if (block.type === "thinking") message.reasoning.push({ text: block.thinking, signature: block.signature });
  if (block.type === "tool_use") message.calls.push({ id: block.id, name: block.name, args: block.input });
}

const STOPS = { done: "end_turn", calls: "tool_use", length: "max_tokens", refusal: "refusal" };

function encode(answer: Answer): Frames {
  const { model, thinking, usage, chunkSize } = answer;
  const input = usage && {
    input_tokens: usage.input,
    cache_read_input_tokens: usage.cacheRead,
    cache_creation_input_tokens: usage.cacheWrite,
  };
  // Claude Code joins replies that have the same id.
  const id = `msg_${digest(answer.sign(""), answer.calls)}`;
  const message = { id, type: "message", role: "assistant", model, content: [], stop_reason: null };
  const content = [
    sseEvent("message_start", { message: { ...message, usage: input && { ...input, output_tokens: 1 } } }),
  ];
  let index = 0;
  const block = (start: object, changes: object[]): void => {
    content.push(sseEvent("content_block_start", { index, content_block: start }));
    for (const delta of changes) content.push(sseEvent("content_block_delta", { index, delta }));
    content.push(sseEvent("content_block_stop", { index: index++ }));
  };

  if (thinking !== undefined) {
    block({ type: "thinking", thinking: "", signature: "" }, [
      ...deltas(thinking, chunkSize).map((part) => ({ type: "thinking_delta", thinking: part })),
      { type: "signature_delta", signature: answer.sign(thinking) },
    ]);
  }
  if (answer.text !== undefined) {
    block(
      { type: "text", text: "" },
      deltas(answer.text, chunkSize).map((part) => ({ type: "text_delta", text: part })),
    );
  }
  for (const { id, name, json } of answer.calls) {
    block(
      { type: "tool_use", id, name, input: {} },
      ["", ...deltas(json, chunkSize)].map((part) => ({ type: "input_json_delta", partial_json: part })),
    );
  }
  const end = [
    sseEvent("message_delta", {
      delta: { stop_reason: stopWord(answer, STOPS), stop_sequence: null },
      usage: usage && { ...input, output_tokens: usage.output },
    }),
    sseEvent("message_stop"),
  ];
  return { content, end };
}

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

function errorBody({ status, type, message }: Failure): object {
  return { type: "error", error: { type: type ?? ERROR_TYPES[status] ?? "api_error", message } };
}

export const anthropic: Protocol = {
  name: "anthropic-messages",
  path: /\/v1\/messages$/,
  contentType: EVENT_STREAM,
  requestIdHeader: "request-id",
  callIdPrefix: () => "toolu_",
  ping: sseEvent("ping"),
  env: (url) => ({ PHI_MODEL: "anthropic/claude-sonnet-5-6", ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: url }),
  authenticate: (request, key) => checkKey(request.headers["x-api-key"] ?? bearer(request), key),
  read,
  encode,
  error: (failure) => ({ body: errorBody(failure) }),
  errorFrame: (failure) => sseEvent("error", errorBody(failure)),
  overflow: (tokens, window) => ({ message: `prompt is too long: ${tokens} tokens > ${window} maximum` }),
};

const VERTEX_PATH =
  /\/v1\/projects\/[^/]+\/locations\/[^/]+\/publishers\/anthropic\/models\/([^/:]+):streamRawPredict$/;

/** The same protocol, with the model in the path and the version in the body. It takes no API key. */
export const vertexClaude: Protocol = {
  ...anthropic,
  path: VERTEX_PATH,
  authenticate: (request, key) => checkKey(bearer(request), key),
  read(request) {
    const { anthropic_version: version, model, ...rest } = parse(jsonObject, request.body);
    demand(version === "vertex-2023-10-16", "anthropic_version: Field required");
    demand(model === undefined, "model: Extra inputs are not permitted");
    const body = { ...rest, model: VERTEX_PATH.exec(request.path)?.[1] };
    return read({ ...request, body, headers: { ...request.headers, "anthropic-version": "2023-06-01" } });
  },
};
