import { z } from "zod";
import type { ApiProtocol } from "../../../../src/core/provider.ts";
import {
  type Answer,
  API_KEY,
  deltas,
  EVENT_STREAM,
  type Frames,
  type Protocol,
  SSE_COMMENT,
  sseEvent,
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
import { checkSignatures, digest } from "../signatures.ts";
import { breakpoint, checkBreakpoints, checkStrictSchema, effort, openAiError, tierAndCache } from "./openai.ts";

const callId = z.string().min(1).max(64);
const status = z.enum(["in_progress", "completed", "incomplete"]).optional();
const inputPart = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("input_text"), text: visibleText, ...breakpoint }),
  z.strictObject({ type: z.literal("input_image"), image_url: z.string(), detail: z.string().optional() }),
]);
const message = z.discriminatedUnion("role", [
  z.strictObject({
    type: z.literal("message"),
    role: z.enum(["user", "system", "developer"]),
    content: blocks(inputPart, "input_text"),
  }),
  z.strictObject({
    type: z.literal("message"),
    role: z.literal("assistant"),
    id: z.string().startsWith("msg").optional(),
    content: blocks(z.looseObject({ type: z.literal("output_text"), text: visibleText }), "output_text"),
    phase: z.enum(["commentary", "final_answer"]).nullish(),
    status,
  }),
]);
const item = z.discriminatedUnion("type", [
  message,
  z.strictObject({
    type: z.literal("reasoning"),
    id: z.string().startsWith("rs").optional(),
    summary: z.array(z.strictObject({ type: z.literal("summary_text"), text: z.string() })),
    content: z.array(jsonObject).optional(),
    encrypted_content: z.string("Items are not persisted when `store` is false: send `encrypted_content`"),
    status,
  }),
  z.strictObject({
    type: z.literal("function_call"),
    id: z.string().startsWith("fc").optional(),
    call_id: callId,
    name: toolName,
    arguments: z.string(),
    namespace: z.string().optional(),
    status,
  }),
  z.strictObject({ type: z.literal("function_call_output"), call_id: callId, output: blocks(inputPart, "input_text") }),
]);
const strict = z.boolean().nullish();
const tool = z.strictObject({
  type: z.literal("function"),
  name: toolName,
  description: z.string().optional(),
  parameters: objectSchema,
  strict,
});
const requestBody = z.strictObject({
  model: z.string().min(1),
  stream: z.literal(true),
  store: z.boolean().optional(),
  instructions: visibleText.optional(),
  input: z.array(jsonObject.transform((each): unknown => ({ type: "message", ...each })).pipe(item)),
  include: z.array(z.string()).optional(),
  tools: z.array(tool).min(1).optional(),
  tool_choice: z.union([z.string(), jsonObject]).optional(),
  parallel_tool_calls: z.boolean().optional(),
  reasoning: z
    .strictObject({ effort: effort.optional(), summary: z.enum(["auto", "concise", "detailed"]).optional() })
    .optional(),
  text: z
    .looseObject({
      format: z
        .discriminatedUnion("type", [
          z.strictObject({ type: z.literal("json_schema"), name: toolName, schema: jsonObject, strict }),
          z.strictObject({ type: z.enum(["text", "json_object"]), strict: z.undefined().optional() }),
        ])
        .optional(),
    })
    .optional(),
  max_output_tokens: z.int().min(16).optional(),
  ...tierAndCache,
  prompt_cache_retention: z.string().optional(),
  temperature: z.number().optional(),
  top_p: z.number().optional(),
});

type Item = z.infer<typeof item>;

function read({ body, raw }: WireRequest, protocol: ApiProtocol): Conversation {
  const request = parse(requestBody, body);
  const { model, input, tools = [] } = request;
  for (const each of tools) if (each.strict) checkStrictSchema(each.parameters);
  if (request.text?.format?.strict) checkStrictSchema(request.text.format.schema);
  checkReasoningSettings(request);
  checkReasoningItems(input);
  checkBreakpoints(model, raw);

  const system = seen("user", { text: request.instructions ?? "" });
  const messages: SeenMessage[] = [];
  const start = (next: SeenMessage): SeenMessage => {
    messages.push(next);
    return next;
  };
  const assistant = (): SeenMessage => {
    const last = messages.at(-1);
    return last?.role === "assistant" ? last : start(seen("assistant"));
  };
  for (const each of input) {
    if (each.type === "reasoning") {
      assistant().reasoning.push({
        text: each.summary.map(({ text }) => text).join(""),
        signature: each.encrypted_content,
      });
    } else if (each.type === "function_call") {
      assistant().calls.push({ id: each.call_id, name: each.name, args: callArguments(each.arguments) });
    } else if (each.type === "function_call_output") {
      addParts(start(seen("tool", { callId: each.call_id })), each.output);
    } else if (each.role === "assistant") {
      for (const { text } of each.content) addText(assistant(), text);
    } else {
      addParts(each.role === "user" ? start(seen("user")) : system, each.content);
    }
  }

  const conversation = { model, system: system.text, tools, messages };
  checkSignatures(conversation, {
    protocol,
    invalid: "The encrypted content could not be verified.",
    moved: versionOf("gpt", model) >= 6.2 ? "The reasoning was made under a different prefix." : undefined,
  });
  return conversation;
}

function addParts(target: SeenMessage, parts: z.infer<typeof inputPart>[]): void {
  for (const part of parts) {
    if (part.type === "input_text") addText(target, part.text);
    else target.images.push(dataUrlImage(part.image_url));
  }
}

function checkReasoningSettings({ model, reasoning, include, temperature, top_p }: z.infer<typeof requestBody>): void {
  const version = versionOf("gpt", model);
  if (Number.isNaN(version)) return;
  demand(!reasoning || version >= 5, `Unsupported parameter: 'reasoning' is not supported with ${model}`);
  demand(!include || version >= 5, "Encrypted content is not supported with this model.");
  const level = reasoning?.effort;
  const sampling = (temperature ?? top_p) !== undefined;
  demand(!sampling || version < 5 || level === "none", `'temperature' and 'top_p' are not supported with ${model}`);
  const isPro = model.includes("-pro");
  const supported = {
    none: !isPro && ((version >= 5.1 && version <= 5.6) || /gpt-(6-sol|6-luna|6\.1-terra)/.test(model)),
    minimal: !isPro && version < 5.1,
    low: !isPro,
    medium: true,
    high: true,
    xhigh: version >= 5.4,
    max: version >= 5.6,
  };
  demand(!level || supported[level], `Unsupported value: effort '${level}' is not supported with ${model}`);
}

/** The id of an item that came after reasoning ends in the reasoning item's own id, so no state is needed. */
function checkReasoningItems(items: Item[]): void {
  const ids = items.map((each) => ("id" in each && each.id) || "");
  for (const [index, id] of ids.entries()) {
    const followed = !id.startsWith("rs") || ids[index + 1]?.endsWith(id);
    demand(followed, `Item '${id}' of type 'reasoning' was provided without its required following item.`);
    const [, needed] = /_(rs_\w+)$/.exec(id) ?? [];
    demand(!needed || ids.includes(needed), `Item '${id}' was provided without its required 'reasoning' item.`);
  }
}

function encode(answer: Answer, withheld?: object): Frames {
  const { model, thinking, text, usage, chunkSize, stop } = answer;
  const replyId = digest(answer.sign(""), answer.calls);
  const reasoningId = `rs_${replyId}`;
  const content: string[] = [];
  const output: object[] = [];
  const event = (type: string, fields: object): string =>
    sseEvent(`response.${type}`, { sequence_number: content.length, ...fields });
  const itemId = (kind: string): string => `${kind}_${output.length}_${thinking === undefined ? replyId : reasoningId}`;
  const emit = (done: { id: string; [field: string]: unknown }, blank: object, events: [string, object][]): void => {
    const output_index = output.push(done) - 1;
    content.push(event("output_item.added", { output_index, item: { ...done, ...blank, ...withheld } }));
    for (const [type, fields] of events) content.push(event(type, { item_id: done.id, output_index, ...fields }));
    content.push(event("output_item.done", { output_index, item: { ...done, ...withheld } }));
  };
  const streamed = (type: string, whole: string, fields?: object): [string, object][] =>
    deltas(whole, chunkSize).map((delta) => [`${type}.delta`, { ...fields, delta }]);

  const response = { id: `resp_${replyId}`, object: "response", created_at: 1_800_000_000, model };
  content.push(event("created", { response: { ...response, status: "in_progress", output: [] } }));
  if (thinking !== undefined) {
    const part = { type: "summary_text", text: thinking };
    const encrypted = answer.sign(thinking);
    const at = { summary_index: 0 };
    emit(
      { id: reasoningId, type: "reasoning", summary: [part], encrypted_content: encrypted },
      { summary: [], encrypted_content: encrypted.slice(0, 8) },
      [
        ["reasoning_summary_part.added", { ...at, part: { ...part, text: "" } }],
        ...streamed("reasoning_summary_text", thinking, at),
        ["reasoning_summary_text.done", { ...at, text: thinking }],
        ["reasoning_summary_part.done", { ...at, part }],
      ],
    );
  }
  if (text !== undefined) {
    const part = { type: "output_text", text, annotations: [] };
    const at = { content_index: 0 };
    emit(
      { id: itemId("msg"), type: "message", role: "assistant", status: "completed", content: [part] },
      { status: "in_progress", content: [] },
      [
        ["content_part.added", { ...at, part: { ...part, text: "" } }],
        ...streamed("output_text", text, at),
        ["output_text.done", { ...at, text }],
        ["content_part.done", { ...at, part }],
      ],
    );
  }
  for (const { id, name, json } of answer.calls) {
    emit(
      { id: itemId("fc"), type: "function_call", status: "completed", call_id: id, name, arguments: json },
      { status: "in_progress", arguments: "" },
      [...streamed("function_call_arguments", json), ["function_call_arguments.done", { arguments: json }]],
    );
  }

  const ending = stop ? "incomplete" : "completed";
  const counts = usage && {
    input_tokens: wholeInput(usage),
    input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    output_tokens: usage.output,
    output_tokens_details: { reasoning_tokens: usage.reasoning },
    total_tokens: wholeInput(usage) + usage.output,
  };
  const incomplete_details = stop ? { reason: INCOMPLETE_REASONS[stop] ?? stop } : null;
  return {
    content,
    end: [
      event(ending, {
        response: { ...response, status: ending, incomplete_details, output, usage: counts, service_tier: answer.tier },
      }),
    ],
  };
}

const INCOMPLETE_REASONS: Record<string, string> = { length: "max_output_tokens", refusal: "content_filter" };

export const responses: Protocol = {
  name: "openai-responses",
  path: /(?<!\/openai\/.*)\/responses$/,
  contentType: EVENT_STREAM,
  requestIdHeader: "x-request-id",
  callIdPrefix: () => "call_",
  ping: SSE_COMMENT,
  env: (url) => ({ PHI_MODEL: "openai/gpt-6.2-sol", OPENAI_API_KEY: API_KEY, OPENAI_BASE_URL: `${url}/v1` }),
  authenticate: (request, key) => checkKey(bearer(request), key),
  read: (request) => read(request, "openai-responses"),
  encode,
  error: (failure) => ({ body: { error: openAiError(failure) } }),
  errorFrame: (failure) => sseEvent("error", { error: openAiError(failure) }),
  overflow: () => ({
    code: "context_length_exceeded",
    message: "Your input exceeds the context window of this model.",
  }),
};

export const azure: Protocol = {
  ...responses,
  name: "azure-openai-responses",
  path: /\/openai\/v1\/responses$/,
  env: (url) => ({ PHI_MODEL: "azure/gpt-6.2-sol", AZURE_OPENAI_API_KEY: API_KEY, AZURE_OPENAI_ENDPOINT: url }),
  authenticate: (request, key) => checkKey(request.headers["api-key"] ?? bearer(request), key),
  read: (request) => read(request, "azure-openai-responses"),
  // Azure may give the encrypted reasoning only in the last event.
  encode: (answer) => encode(answer, { encrypted_content: undefined }),
};
