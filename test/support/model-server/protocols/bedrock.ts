import { EventStreamCodec } from "@smithy/core/event-streams";
import { z } from "zod";
import { decodeText } from "../../../../src/util/text.ts";
import { type Answer, deltas, type Frames, type Protocol, stopWord, wholeInput } from "../protocol.ts";
import { addText, type Conversation, isBlank, seen, type SeenMessage, type WireRequest } from "../request.ts";
import { bearer, checkKey, demand, jsonObject, objectSchema, parse, toolName, visibleText } from "../rules.ts";
import type { Failure } from "../script.ts";
import { isSignatureOf } from "../signatures.ts";
import { checkClaude, claudeFields, isClaude } from "./claude.ts";
import { effort } from "./openai.ts";
import { AWS_KEYS, checkSigV4 } from "./sigv4.ts";

const PATH = /\/model\/([^/]+)\/converse-stream$/;

/** A union as AWS writes it: an object with exactly one of these keys. */
function oneOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<Partial<z.infer<z.ZodObject<Shape>>>> {
  const some = z.strictObject(shape).partial();
  return some.refine((value) => Object.keys(value).length === 1, "exactly one key must be set") as never;
}

const toolUseId = z.string().regex(/^[\w.:-]{1,64}$/);
const cachePoint = z.strictObject({ type: z.literal("default"), ttl: z.enum(["5m", "1h"]).optional() });
const image = z.strictObject({ format: z.string(), source: z.strictObject({ bytes: z.base64() }) });
const block = oneOf({
  text: visibleText,
  image,
  cachePoint,
  toolUse: z.strictObject({ toolUseId, name: toolName, input: jsonObject }),
  toolResult: z.strictObject({
    toolUseId,
    content: z.array(oneOf({ text: visibleText, image })).min(1),
    status: z.enum(["success", "error"]).optional(),
  }),
  reasoningContent: oneOf({
    reasoningText: z.strictObject({ text: z.string(), signature: z.string().optional() }),
    redactedContent: z.base64(),
  }),
});
const turn = z.strictObject({ role: z.enum(["user", "assistant"]), content: z.array(block).min(1) });
const toolSpec = z.strictObject({
  name: toolName,
  description: z.string().min(1).optional(),
  inputSchema: z.strictObject({ json: objectSchema }),
});
const textFormat = z.strictObject({
  type: z.literal("json_schema"),
  structure: z.strictObject({ jsonSchema: z.looseObject({ schema: z.string() }) }),
});
const requestBody = z.strictObject({
  messages: z.array(turn),
  system: z.array(oneOf({ text: visibleText, cachePoint })).optional(),
  inferenceConfig: z
    .strictObject({ maxTokens: z.int().min(1), temperature: z.number(), topP: z.number() })
    .partial()
    .optional(),
  toolConfig: z
    .strictObject({ tools: z.array(oneOf({ toolSpec, cachePoint })).min(1), toolChoice: jsonObject.optional() })
    .optional(),
  additionalModelRequestFields: jsonObject.optional(),
  serviceTier: z.strictObject({ type: z.enum(["default", "flex", "priority", "reserved"]) }).optional(),
  outputConfig: z.strictObject({ textFormat }).optional(),
});
const claudeExtras = claudeFields.extend({ anthropic_beta: z.array(z.string()).optional() });
const gptExtras = z.strictObject({ reasoning: z.strictObject({ effort }).optional() });
const otherExtras = z.strictObject({ reasoning_effort: effort.optional() });

/** GPT's reasoning is not shown, and must come back as the same bytes. */
const redactsReasoning = (model: string): boolean => /openai\.gpt-\d/.test(model);

function read({ body, path, raw, headers }: WireRequest): Conversation {
  const model = decodeURIComponent(PATH.exec(path)?.[1] ?? "");
  const request = parse(requestBody, body);
  const { toolConfig, inferenceConfig: { maxTokens, temperature, topP } = {} } = request;
  for (const [index, { role }] of request.messages.entries()) {
    demand(role === (index % 2 ? "assistant" : "user"), "A conversation must start with a user message and alternate");
  }
  const conversation = {
    model,
    system: (request.system ?? []).flatMap(({ text }) => text ?? []).join("\n"),
    tools: (toolConfig?.tools ?? [])
      .flatMap((each) => each.toolSpec ?? [])
      .map(({ name, description, inputSchema }) => ({ name, description, parameters: inputSchema.json })),
    messages: request.messages.flatMap(readTurn),
  };
  for (const { calls, reasoning } of conversation.messages) {
    demand(toolConfig || calls.length === 0, "The toolConfig field must be defined when using toolUse and toolResult");
    demand(!calls.some(({ args }) => hasEmptyKey(args)), "The format of the value at toolUse.input is invalid");
    demand(
      isClaude(model) || reasoning.every(({ signature }) => signature === undefined),
      `${model} does not support reasoningText.signature`,
    );
    demand(!model.includes("kimi-k3") || reasoning.length === 0, `${model} does not support reasoningContent`);
  }
  if (!isClaude(model)) {
    const denied = "You invoked an unsupported model or your request did not allow prompt caching.";
    demand(model.includes("nova") || !raw.includes('{"cachePoint":'), denied, 403);
    parse<object>(redactsReasoning(model) ? gptExtras : otherExtras, request.additionalModelRequestFields ?? {});
    for (const { reasoningContent } of request.messages.flatMap(({ content }) => content)) {
      const redacted = reasoningContent?.redactedContent;
      demand(!redacted || isSignatureOf(redacted, "bedrock-converse-stream", ""), "Invalid redactedContent");
    }
    return conversation;
  }

  demand(!model.startsWith("anthropic."), `Invocation of ${model} needs the ID or ARN of an inference profile`);
  demand(maxTokens, "inferenceConfig.maxTokens is needed, or Claude stops far below its limit");
  const extras = parse(claudeExtras, request.additionalModelRequestFields ?? {});
  const inGovCloud = headers.authorization?.includes("/us-gov-");
  demand(
    !(inGovCloud && extras.thinking && "display" in extras.thinking),
    "thinking.adaptive.display: Extra inputs are not permitted",
  );
  checkClaude(conversation, {
    ...extras,
    protocol: "bedrock-converse-stream",
    maxTokens,
    betas: extras.anthropic_beta ?? [],
    cacheMarkers: raw.split('{"cachePoint":').length - 1,
    sampling: (temperature ?? topP) !== undefined,
    forcedTool: Boolean(toolConfig?.toolChoice?.any ?? toolConfig?.toolChoice?.tool),
  });
  return conversation;
}

function hasEmptyKey(value: unknown): boolean {
  return typeof value === "object" && value !== null && ("" in value || Object.values(value).some(hasEmptyKey));
}

function readTurn({ role, content }: z.infer<typeof turn>): SeenMessage[] {
  const results: SeenMessage[] = [];
  const message = seen(role);
  for (const { toolResult, ...rest } of content) {
    addBlock(message, rest);
    if (!toolResult) continue;
    demand(role === "user" && isBlank(message), "toolResult blocks must come first in a user message");
    const result = seen("tool", { callId: toolResult.toolUseId, isError: toolResult.status === "error" });
    for (const part of toolResult.content) addBlock(result, part);
    results.push(result);
  }
  return results.length > 0 && isBlank(message) ? results : [...results, message];
}

function addBlock(
  message: SeenMessage,
  { text, image: picture, toolUse, reasoningContent }: z.infer<typeof block>,
): void {
  if (text) addText(message, text);
  if (picture) message.images.push({ mimeType: `image/${picture.format}`, data: picture.source.bytes });
  if (toolUse) message.calls.push({ id: toolUse.toolUseId, name: toolUse.name, args: toolUse.input });
  if (reasoningContent?.reasoningText) message.reasoning.push(reasoningContent.reasoningText);
}

const codec = new EventStreamCodec(decodeText, (text) => Buffer.from(text));

function frame(kind: "event" | "exception", type: string, payload: object): Uint8Array {
  const headers = {
    [`:${kind}-type`]: { type: "string", value: type },
    ":content-type": { type: "string", value: "application/json" },
    ":message-type": { type: "string", value: kind },
  } as const;
  return codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) });
}

const STOPS = { done: "end_turn", calls: "tool_use", length: "max_tokens", refusal: "content_filtered" };

function encode(answer: Answer): Frames {
  const { thinking, usage, chunkSize } = answer;
  const content = [frame("event", "messageStart", { role: "assistant" })];
  let contentBlockIndex = 0;
  const emit = (changes: object[], start?: object): void => {
    if (start) content.push(frame("event", "contentBlockStart", { contentBlockIndex, start }));
    for (const delta of changes) content.push(frame("event", "contentBlockDelta", { contentBlockIndex, delta }));
    content.push(frame("event", "contentBlockStop", { contentBlockIndex: contentBlockIndex++ }));
  };

  if (thinking !== undefined && redactsReasoning(answer.model)) {
    emit(
      deltas(atob(answer.sign("")), chunkSize).map((part) => ({ reasoningContent: { redactedContent: btoa(part) } })),
    );
  } else if (thinking !== undefined) {
    const signature = isClaude(answer.model) ? [{ signature: answer.sign(thinking) }] : [];
    const parts = [...deltas(thinking, chunkSize).map((text) => ({ text })), ...signature];
    emit(parts.map((reasoningContent) => ({ reasoningContent })));
  }
  if (answer.text !== undefined) emit(deltas(answer.text, chunkSize).map((text) => ({ text })));
  for (const { id, name, json } of answer.calls) {
    emit(
      deltas(json, chunkSize).map((input) => ({ toolUse: { input } })),
      { toolUse: { toolUseId: id, name } },
    );
  }
  const counts = usage && {
    inputTokens: usage.input,
    outputTokens: usage.output,
    cacheReadInputTokens: usage.cacheRead,
    cacheWriteInputTokens: usage.cacheWrite,
    totalTokens: wholeInput(usage) + usage.output,
  };
  const end = [
    frame("event", "messageStop", { stopReason: stopWord(answer, STOPS) }),
    frame("event", "metadata", {
      usage: counts,
      serviceTier: answer.tier && { type: answer.tier },
      metrics: { latencyMs: 1 },
    }),
  ];
  return { content, end };
}

const EXCEPTIONS: Record<number, string> = {
  400: "ValidationException",
  401: "UnrecognizedClientException",
  403: "AccessDeniedException",
  404: "ResourceNotFoundException",
  429: "ThrottlingException",
  500: "InternalServerException",
};

function exception({ type, status }: Failure): string {
  return type ?? EXCEPTIONS[status] ?? "ServiceUnavailableException";
}

export const bedrock: Protocol = {
  name: "bedrock-converse-stream",
  path: PATH,
  contentType: "application/vnd.amazon.eventstream",
  requestIdHeader: "x-amzn-requestid",
  callIdPrefix: () => "tooluse_",
  // The service has no keep-alive. An event that no client knows has the same effect.
  ping: frame("event", "ping", {}),
  env: (url) => ({
    PHI_MODEL: "bedrock/global.anthropic.claude-sonnet-5-5",
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url,
    AWS_ACCESS_KEY_ID: AWS_KEYS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: AWS_KEYS.secretAccessKey,
    AWS_REGION: "us-east-1",
    // Should the keys be overlooked, the default credential chain still asks no other host.
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_EC2_METADATA_SERVICE_ENDPOINT: url,
  }),
  authenticate: (request, key) => (bearer(request) ? checkKey(bearer(request), key) : checkSigV4(request)),
  read,
  encode,
  error: (failure) => ({ body: { message: failure.message }, headers: { "x-amzn-errortype": exception(failure) } }),
  errorFrame: (failure) =>
    frame(
      "exception",
      exception(failure).replace(/^./, (first) => first.toLowerCase()),
      { message: failure.message },
    ),
  overflow: () => ({ message: "Input is too long for requested model." }),
};
