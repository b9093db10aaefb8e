import type * as Api from "@google/genai";
// The same client as the Node entry point, without the credential library and WebSockets that it loads at once.
import { GoogleGenAI } from "@google/genai/web";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { addUsage, type Usage, usageOf } from "../../src/core/usage.ts";
import { compatOf } from "../compat.ts";
import { billingAt, tierAskedOf } from "../service-tier.ts";
import { type Fetch, GOOGLE_KEY_HEADER, headersFor, SDK_OPTIONS, sendWith } from "../wire/http.ts";
import { readEvents } from "../wire/read.ts";
import { type Draft, ReplyBuilder, type StopReasons } from "../wire/reply.ts";
import { configOf, contentsOf } from "./google-request.ts";

/** A reply of the greatest length takes two. */
const MAX_CONTINUATIONS = 16;

const STOPS: StopReasons = {
  STOP: "stop",
  // Not Google's own, but sent by servers that stand in for it.
  FUNCTION_CALL: "toolUse",
  MAX_TOKENS: "length",
  CONTINUATION: "length",
  SAFETY: "guardRail",
  RECITATION: "guardRail",
  BLOCKLIST: "guardRail",
  PROHIBITED_CONTENT: "guardRail",
  SPII: "guardRail",
  IMAGE_SAFETY: "guardRail",
  MODEL_ARMOR: "guardRail",
  JAILBREAK: "guardRail",
  MALFORMED_RESPONSE: "retry",
  MALFORMED_FUNCTION_CALL: "retry",
  UNEXPECTED_TOOL_CALL: "retry",
};

/** Where a request goes, which is all that differs between the Gemini API and Vertex. */
interface Route {
  vertexai: boolean;
  baseUrl: string;
  apiVersion: string;
  /** The model's resource name. */
  name: string;
  headers: Record<string, string>;
}

function usageFrom(counts: Api.GenerateContentResponseUsageMetadata): Usage {
  const { promptTokenCount = 0, cachedContentTokenCount: cacheRead = 0, thoughtsTokenCount: reasoning = 0 } = counts;
  const output = (counts.candidatesTokenCount ?? 0) + reasoning;
  return usageOf({ input: promptTokenCount - cacheRead, output, reasoning, cacheRead });
}

/** One request of a reply. Gemini 4 stops a long one with a token, with which the same request goes on. */
interface Hop {
  /** What the earlier ones used. */
  before: Usage;
  continuationToken?: string;
}

type Chunk = Api.GenerateContentResponse & { error?: unknown };

function decoder(reply: ReplyBuilder, model: ModelConfig): (chunk: Chunk, hop: Hop) => void {
  let open: Draft | undefined;

  // A signature belongs to its part, so a signed part is never joined to its neighbours.
  const addPart = ({ text, thought, functionCall: call, thoughtSignature: opaque }: Api.Part): void => {
    const type = call ? "toolCall" : thought ? "thinking" : "text";
    if (!call && !text && !opaque) return;
    const joins = !call && !opaque && open?.type === type && !open.opaque;
    if (!open || !joins) open = reply.open(type, { id: call?.id, name: call?.name, opaque });
    reply.append(open, call ? JSON.stringify(call.args ?? {}) : text);
  };

  return (chunk, hop) => {
    if (chunk.error) throw reply.failure(chunk);
    const counts = chunk.usageMetadata;
    if (counts?.promptTokenCount !== undefined) reply.usage = addUsage(hop.before, usageFrom(counts));
    reply.billing = billingAt(model, counts?.serviceTier ?? counts?.trafficType) ?? reply.billing;
    const candidate = chunk.candidates?.[0];
    hop.continuationToken = candidate?.continuationToken ?? hop.continuationToken;
    for (const part of candidate?.content?.parts ?? []) addPart(part);
    reply.rawStop = candidate?.finishReason ?? chunk.promptFeedback?.blockReason ?? reply.rawStop;
    reply.stopDetail = candidate?.finishMessage ?? chunk.promptFeedback?.blockReasonMessage ?? reply.stopDetail;
  };
}

export async function generate(request: ModelRequest, stream: ModelStream, route: Route): Promise<Reply> {
  const { model } = request;
  const { vertexai, name, headers } = route;
  // A base URL is often written with its version.
  const [, baseUrl, apiVersion = route.apiVersion] = /^(.*?)(?:\/(v1(?:alpha|beta)?1?))?\/?$/.exec(route.baseUrl) ?? [];
  // Vertex takes the tier as a header.
  const serviceTier = vertexai ? undefined : (tierAskedOf(model) as Api.ServiceTier | undefined);
  const post = (continuationToken?: string): Promise<Response> => {
    const config = { ...configOf(request), serviceTier, continuationToken };
    const send = (fetch: Fetch): Promise<unknown> => {
      const httpOptions = { baseUrl, apiVersion, fetch, extraBody: compatOf(model).extraBody };
      const { models } = new GoogleGenAI({ vertexai, apiKey: SDK_OPTIONS.apiKey, httpOptions });
      return models.generateContentStream({ model: name, contents: contentsOf(request), config });
    };
    return sendWith(send, { model, headers, signal: stream.signal });
  };

  let response = await post();
  const reply = new ReplyBuilder(model.provider, response.headers);
  const decode = decoder(reply, model);
  for (let continuations = 0; ; continuations++) {
    const hop: Hop = { before: reply.usage ?? usageOf() };
    await readEvents({ response, reply, stream }, (chunk: Chunk) => decode(chunk, hop));
    const goesOn = reply.rawStop === "CONTINUATION" && hop.continuationToken && continuations < MAX_CONTINUATIONS;
    if (!goesOn) return reply.finish(STOPS);
    reply.rawStop = undefined;
    response = await post(hop.continuationToken);
  }
}

export function streamGemini(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { baseUrl = "", id, compat } = request.model;
  // The Gemini API takes only keys, wherever they come from.
  const headers = headersFor({ ...request.model, compat: { auth: GOOGLE_KEY_HEADER, ...compat } });
  return generate(request, stream, { vertexai: false, baseUrl, apiVersion: "v1beta", name: id, headers });
}
