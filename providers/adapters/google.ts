import type * as Api from "@google/genai";
// The same client as the Node entry point, without the credential library and WebSockets that it loads at once.
import { GoogleGenAI } from "@google/genai/web";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { type Usage, usageOf } from "../../src/core/usage.ts";
import { compatOf } from "../compat.ts";
import { type Fetch, headersFor, SDK_OPTIONS, sendWith } from "../wire/http.ts";
import { readEvents } from "../wire/read.ts";
import { type Draft, ReplyBuilder, type StopReasons } from "../wire/reply.ts";
import { configOf, contentsOf } from "./google-request.ts";

const KEY_HEADER = "x-goog-api-key";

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

function decoder(reply: ReplyBuilder): (chunk: Api.GenerateContentResponse & { error?: unknown }) => void {
  let open: Draft | undefined;

  // A signature belongs to its part, so a signed part is never joined to its neighbours.
  const addPart = ({ text, thought, functionCall: call, thoughtSignature: opaque }: Api.Part): void => {
    const type = call ? "toolCall" : thought ? "thinking" : "text";
    if (!call && !text && !opaque) return;
    const joins = !call && !opaque && open?.type === type && !open.opaque;
    if (!open || !joins) open = reply.open(type, { id: call?.id, name: call?.name, opaque });
    reply.append(open, call ? JSON.stringify(call.args ?? {}) : text);
  };

  return (chunk) => {
    if (chunk.error) throw reply.failure(chunk);
    if (chunk.usageMetadata?.promptTokenCount !== undefined) reply.usage = usageFrom(chunk.usageMetadata);
    const candidate = chunk.candidates?.[0];
    for (const part of candidate?.content?.parts ?? []) addPart(part);
    reply.rawStop = candidate?.finishReason ?? chunk.promptFeedback?.blockReason ?? reply.rawStop;
    reply.stopDetail = candidate?.finishMessage ?? chunk.promptFeedback?.blockReasonMessage ?? reply.stopDetail;
  };
}

async function generate(request: ModelRequest, stream: ModelStream, route: Route): Promise<Reply> {
  const { model } = request;
  const { vertexai, name, headers } = route;
  // A base URL is often written with its version.
  const [, baseUrl, apiVersion = route.apiVersion] = /^(.*?)(?:\/(v1(?:alpha|beta)?1?))?\/?$/.exec(route.baseUrl) ?? [];
  const send = (fetch: Fetch): Promise<unknown> => {
    const httpOptions = { baseUrl, apiVersion, fetch, extraBody: compatOf(model).extraBody };
    const { models } = new GoogleGenAI({ vertexai, apiKey: SDK_OPTIONS.apiKey, httpOptions });
    return models.generateContentStream({ model: name, contents: contentsOf(request), config: configOf(request) });
  };
  const response = await sendWith(send, { model, headers, signal: stream.signal });
  const reply = new ReplyBuilder(model.provider, response.headers);
  await readEvents({ response, reply, stream }, decoder(reply));
  return reply.finish(STOPS);
}

export function streamGemini(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { baseUrl = "", id, compat } = request.model;
  // The Gemini API takes only keys, wherever they come from.
  const headers = headersFor({ ...request.model, compat: { auth: KEY_HEADER, ...compat } });
  return generate(request, stream, { vertexai: false, baseUrl, apiVersion: "v1beta", name: id, headers });
}

function vertexHost(location: string): string {
  if (location === "global") return "aiplatform.googleapis.com";
  return /^(us|eu)$/.test(location)
    ? `aiplatform.${location}.rep.googleapis.com`
    : `${location}-aiplatform.googleapis.com`;
}

/** An API key belongs to a project by itself. A token needs one named. */
async function vertexAccess(model: ModelConfig): Promise<{ headers: Record<string, string>; project?: string }> {
  const { project, auth } = compatOf(model);
  const headers = headersFor(model, model.apiKey?.startsWith("ya29.") ? "bearer" : KEY_HEADER);
  if (headers[KEY_HEADER]) return { headers };
  if (headers.authorization || model.apiKey || auth === "none") return { headers, project };
  const found = await (await import("./google-credentials.ts")).defaultGoogleAccess(project);
  return { headers: { ...found.headers, ...headers }, project: found.project };
}

export async function streamVertex(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const { headers, project } = await vertexAccess(model);
  const location = compatOf(model).region || "global";
  const resource = model.id.includes("/") ? model.id : `publishers/google/models/${model.id}`;
  const scoped = project && !resource.startsWith("projects/");
  const name = scoped ? `projects/${project}/locations/${location}/${resource}` : resource;
  const baseUrl = model.baseUrl ?? `https://${vertexHost(location)}`;
  return generate(request, stream, { vertexai: true, baseUrl, apiVersion: "v1beta1", name, headers });
}
