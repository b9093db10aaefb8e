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
  sseData,
  stopWord,
  versionOf,
  wholeInput,
} from "../protocol.ts";
import { isObject } from "../../../../src/util/types.ts";
import { addText, type Conversation, isBlank, seen, type SeenMessage, type WireRequest } from "../request.ts";
import { bearer, checkKey, demand, jsonObject, objectSchema, parse } from "../rules.ts";
import type { Failure } from "../script.ts";
import { isSignatureOf } from "../signatures.ts";

const FOREIGN_CALL_SIGNATURE = "skip_thought_signature_validator";

const name = z.string().regex(/^[A-Za-z_][\w.:-]{0,63}$/);
const inlineData = z.strictObject({ mimeType: z.string(), data: z.base64() });
const part = z.strictObject({
  text: z.string().optional(),
  thought: z.boolean().optional(),
  thoughtSignature: z.string().optional(),
  inlineData: inlineData.optional(),
  functionCall: z.strictObject({ id: z.string().optional(), name, args: jsonObject.optional() }).optional(),
  functionResponse: z
    .strictObject({
      id: z.string().optional(),
      name,
      response: jsonObject,
      parts: z.array(z.strictObject({ inlineData })).optional(),
    })
    .optional(),
});
const content = z.strictObject({ role: z.enum(["user", "model"]), parts: z.array(part).min(1) });
const thinkingConfig = z.strictObject({
  includeThoughts: z.boolean().optional(),
  thinkingBudget: z.int().optional(),
  thinkingLevel: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["MINIMAL", "LOW", "MEDIUM", "HIGH"]))
    .optional(),
});
const declaration = z
  .strictObject({ name, description: z.string(), parametersJsonSchema: objectSchema, parameters: objectSchema })
  .partial({ description: true, parametersJsonSchema: true, parameters: true })
  // `parameters` takes a subset of OpenAPI, which a JSON Schema soon steps outside.
  .refine(({ parameters }) => !/"(\$ref|\$schema|const|oneOf|exclusiveM\w+)":/.test(JSON.stringify(parameters ?? {})));
const requestBody = z.strictObject({
  contents: z.array(content),
  systemInstruction: content.partial({ role: true }).optional(),
  tools: z
    .array(z.strictObject({ functionDeclarations: z.array(declaration).min(1) }))
    .min(1)
    .optional(),
  toolConfig: jsonObject.optional(),
  serviceTier: z.enum(["flex", "standard", "priority"]).optional(),
  continuationToken: z.string().optional(),
  generationConfig: z
    .looseObject({
      thinkingConfig: thinkingConfig.optional(),
      maxOutputTokens: z.int().min(1).optional(),
      responseMimeType: z.string().optional(),
      responseJsonSchema: jsonObject.optional(),
    })
    .optional(),
});

type Content = z.infer<typeof content>;

/** Google's JSON takes each field under its name in snake case too. What these fields hold is the client's own. */
function inCamelCase(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inCamelCase);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [
      key.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase()),
      /^(args|response|parameters|\w+JsonSchema)$/.test(key) ? inner : inCamelCase(inner),
    ]),
  );
}

function read({ body, path }: WireRequest, protocol: ApiProtocol): Conversation {
  demand(/[?&]alt=sse(&|$)/.test(path), "Without alt=sse the reply would be one JSON array");
  const model = /models\/([^/:]+):/.exec(path)?.[1] ?? "";
  const {
    contents,
    systemInstruction,
    tools = [],
    generationConfig: config = {},
  } = parse(requestBody, inCamelCase(body));
  demand(
    !config.responseJsonSchema || config.responseMimeType === "application/json",
    "A response schema needs the MIME type application/json",
  );
  const limit = model === "gemini-4-argon" ? 1_048_576 : 65_536;
  demand(
    (config.maxOutputTokens ?? 0) <= limit,
    `The supported range of maxOutputTokens is from 1 (inclusive) to ${limit + 1} (exclusive)`,
  );
  checkThinking(model, config.thinkingConfig ?? {});
  for (const each of contents) checkParts(each, model, protocol);
  return {
    model,
    system: (systemInstruction?.parts ?? []).map(({ text }) => text).join("\n"),
    tools: tools
      .flatMap((group) => group.functionDeclarations)
      .map((each) => ({
        name: each.name,
        description: each.description,
        parameters: each.parametersJsonSchema ?? each.parameters,
      })),
    messages: contents.flatMap((each, index) => readContent(each, index, contents[index - 1])),
  };
}

function checkThinking(
  model: string,
  { thinkingBudget: budget, thinkingLevel: level }: z.infer<typeof thinkingConfig>,
): void {
  const version = versionOf("gemini", model);
  const isPro = model.includes("-pro");
  demand(budget === undefined || !level, "Only one of thinking budget and thinking level can be set");
  demand(!(level && version < 3), `Thinking level is not supported by ${model}`);
  demand(!(level === "MINIMAL" && (version >= 3.7 || isPro)), `Thinking level MINIMAL is not supported by ${model}`);
  if (budget === undefined || budget === -1) return;
  const [least, most] = isPro ? [128, 32_768] : [version >= 3 ? 1 : 0, 24_576];
  demand(budget >= least && budget <= most, `The thinking budget of ${model} must be between ${least} and ${most}`);
}

function checkParts({ parts }: Content, model: string, protocol: ApiProtocol): void {
  const version = versionOf("gemini", model);
  const firstCall = parts.find((each) => each.functionCall);
  demand(!(version >= 3 && firstCall) || firstCall.thoughtSignature, "Function call is missing a thought_signature");
  for (const { text, thoughtSignature: signature, functionCall, functionResponse } of parts) {
    demand(text === undefined || text.trim() || signature, "Unable to submit request: it has an empty text parameter");
    const tool = functionCall ?? functionResponse;
    demand(!(version >= 3 && tool) || tool.id, "Function calls and responses must carry the call's id");
    demand(!(version < 3 && functionResponse?.parts), `Multimodal function responses are not supported by ${model}`);
    if (!signature || signature === FOREIGN_CALL_SIGNATURE) continue;
    demand(isSignatureOf(signature, protocol, functionCall?.name ?? text ?? ""), "Corrupted thought signature");
  }
}

/** Calls and responses with no id are paired by position and name. */
function readContent({ role, parts }: Content, index: number, previous: Content | undefined): SeenMessage[] {
  const results: SeenMessage[] = [];
  const message = seen(role === "model" ? "assistant" : "user");
  for (const {
    text,
    thought,
    thoughtSignature,
    inlineData: image,
    functionCall: call,
    functionResponse: result,
  } of parts) {
    if (thought) message.reasoning.push({ text: text ?? "", signature: thoughtSignature });
    else if (text) addText(message, text);
    if (image) message.images.push(image);
    if (call) {
      message.calls.push({
        id: call.id ?? `${call.name}.${index}.${message.calls.length}`,
        name: call.name,
        args: call.args ?? {},
      });
    }
    if (!result) continue;
    demand(
      role === "user" && previous?.role === "model" && isBlank(message),
      "Function responses must open one user turn",
    );
    const { output, error } = result.response;
    const value = output ?? error ?? result.response;
    results.push(
      seen("tool", {
        callId: result.id ?? `${result.name}.${index - 1}.${results.length}`,
        text: typeof value === "string" ? value : JSON.stringify(value),
        isError: error !== undefined,
        images: (result.parts ?? []).map((each) => each.inlineData),
      }),
    );
  }
  return results.length > 0 && isBlank(message) ? results : [...results, message];
}

const STOPS = { done: "STOP", calls: "STOP", length: "MAX_TOKENS", refusal: "SAFETY" };

function encode(answer: Answer): Frames {
  const { model, thinking, usage, chunkSize } = answer;
  const isRecent = versionOf("gemini", model) >= 3;
  const signature = (of: string): string | undefined =>
    isRecent || thinking !== undefined ? answer.sign(of) : undefined;
  const chunk = (only: object, finishReason?: string, usageMetadata?: object): string =>
    sseData({
      candidates: [
        {
          content: { role: "model", parts: [only] },
          finishReason,
          index: 0,
          continuationToken: finishReason === "CONTINUATION" ? btoa("go on") : undefined,
        },
      ],
      usageMetadata,
      modelVersion: model,
    });

  // Calls arrive as objects, so the service itself fails on arguments that are not JSON.
  const parsed = answer.calls.map(({ json }) => parseArguments(json));
  const calls = parsed.includes(undefined) ? [] : answer.calls;
  const malformed = calls !== answer.calls && !answer.stop;
  const frames = [
    ...deltas(thinking, chunkSize).map((text) => chunk({ text, thought: true })),
    ...deltas(answer.text, chunkSize).map((text) => chunk({ text })),
    ...calls.map((call, index) =>
      chunk({
        functionCall: { id: isRecent ? call.id : undefined, name: call.name, args: parsed[index] },
        thoughtSignature: index === 0 ? signature(call.name) : undefined,
      }),
    ),
  ];
  const counts = usage && {
    promptTokenCount: wholeInput(usage),
    cachedContentTokenCount: usage.cacheRead,
    candidatesTokenCount: usage.output - usage.reasoning,
    thoughtsTokenCount: usage.reasoning,
    serviceTier: answer.tier,
    totalTokenCount: wholeInput(usage) + usage.output,
  };
  const last = { text: "", thoughtSignature: calls.length === 0 ? signature("") : undefined };
  return {
    content: frames,
    end: [chunk(last, malformed ? "MALFORMED_FUNCTION_CALL" : stopWord(answer, STOPS), counts)],
  };
}

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json || "{}");
  } catch {
    return undefined;
  }
}

const STATUSES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
};

function errorBody({ status, message, type, details }: Failure): object {
  return { error: { code: status, message, status: type ?? STATUSES[status] ?? "UNAVAILABLE", details } };
}

export const gemini: Protocol = {
  name: "google-generative-ai",
  path: /\/v1(beta)?\/models\/[^/]+:streamGenerateContent$/,
  contentType: EVENT_STREAM,
  requestIdHeader: "x-request-id",
  callIdPrefix: () => "",
  ping: SSE_COMMENT,
  env: (url) => ({ PHI_MODEL: "google/gemini-4-argon", GEMINI_API_KEY: API_KEY, GOOGLE_GEMINI_BASE_URL: url }),
  authenticate: (request, key) => checkKey(request.headers["x-goog-api-key"], key),
  read: (request) => read(request, "google-generative-ai"),
  encode,
  error: (failure) => ({ body: errorBody(failure) }),
  // Bare JSON, outside any event, as the service sends it.
  errorFrame: (failure) => JSON.stringify(errorBody(failure)),
  overflow: (tokens, window) => ({
    message: `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
  }),
};

export const vertex: Protocol = {
  ...gemini,
  name: "google-vertex",
  path: /\/v1(beta1)?(\/projects\/[^/]+\/locations\/[^/]+)?\/publishers\/google\/models\/[^/]+:streamGenerateContent$/,
  env: (url) => ({
    PHI_MODEL: "vertex/gemini-4-argon",
    GOOGLE_CLOUD_API_KEY: API_KEY,
    GOOGLE_VERTEX_BASE_URL: url,
    // Should the key be overlooked, the default credential chain still finds nothing to ask but this server.
    GOOGLE_CLOUD_PROJECT: "test-project",
    METADATA_SERVER_DETECTION: "none",
    GCE_METADATA_HOST: new URL(url).host,
  }),
  authenticate: (request, key) => checkKey(bearer(request) ?? request.headers["x-goog-api-key"], key),
  read: (request) => read(request, "google-vertex"),
};
