import { AwsV4Signer } from "aws4fetch";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { usageOf } from "../../src/core/usage.ts";
import { compatOf } from "../compat.ts";
import { billingAt } from "../service-tier.ts";
import { readAwsEvents } from "../wire/aws-events.ts";
import { headersFor, post, withExtraBody } from "../wire/http.ts";
import { type Draft, ReplyBuilder, type StopReasons } from "../wire/reply.ts";
import type { AwsKeys } from "./aws-credentials.ts";
import type { AwsEndpoint } from "./aws-endpoint.ts";
import { bedrockBody, type ReasoningReplay } from "./bedrock-request.ts";
import { CLAUDE_STOPS } from "./claude.ts";

const STOPS: StopReasons = {
  ...CLAUDE_STOPS,
  guardrail_intervened: "guardRail",
  content_filtered: "guardRail",
  malformed_model_output: "retry",
  malformed_tool_use: "retry",
};

interface Event {
  contentBlockIndex: number;
  start?: { toolUse?: { toolUseId: string; name: string } };
  delta?: {
    text?: string;
    toolUse?: { input?: string };
    reasoningContent?: { text?: string; signature?: string; redactedContent?: string };
  };
  stopReason?: string;
  serviceTier?: { type?: string };
  usage?: {
    inputTokens?: number;
    outputTokens?: number;
    cacheReadInputTokens?: number;
    cacheWriteInputTokens?: number;
  };
}

/** Each piece is base64 by itself, so it is the bytes that are joined. */
function withRedacted(earlier: unknown, piece: string): ReasoningReplay {
  const { redactedContent = "" } = (earlier ?? {}) as { redactedContent?: string };
  return { redactedContent: btoa(atob(redactedContent) + atob(piece)) };
}

function decoder(reply: ReplyBuilder, model: ModelConfig, stream: ModelStream): (type: string, event: Event) => void {
  const drafts = new Map<number, Draft>();
  // Only a call announces its start.
  const draftAt = (index: number, type: Draft["type"]): Draft => {
    let draft = drafts.get(index);
    if (draft?.type !== type) drafts.set(index, (draft = reply.open(type)));
    return draft;
  };

  return (type, { contentBlockIndex: index, start, delta, stopReason, usage, serviceTier }) => {
    if (type === "messageStart" || start || delta?.reasoningContent) stream.onActivity();
    if (start?.toolUse) {
      drafts.set(index, reply.open("toolCall", { id: start.toolUse.toolUseId, name: start.toolUse.name }));
    }
    if (delta?.text) reply.append(draftAt(index, "text"), delta.text);
    if (delta?.toolUse) reply.append(draftAt(index, "toolCall"), delta.toolUse.input);
    if (delta?.reasoningContent) {
      const { text, signature, redactedContent } = delta.reasoningContent;
      const draft = draftAt(index, "thinking");
      reply.append(draft, text);
      if (signature) draft.opaque = { signature } satisfies ReasoningReplay;
      if (redactedContent) draft.opaque = withRedacted(draft.opaque, redactedContent);
    }
    if (type === "messageStop") reply.rawStop = stopReason;
    if (usage) {
      const { inputTokens: input, outputTokens: output } = usage;
      const { cacheReadInputTokens: cacheRead, cacheWriteInputTokens: cacheWrite } = usage;
      reply.usage = usageOf({ input, output, cacheRead, cacheWrite });
      reply.billing = billingAt(model, serviceTier?.type);
      reply.ended = reply.rawStop !== undefined;
    }
  };
}

/** The keys to sign with, if the request is signed. A key of the form `access_key:secret[:token]` holds them. */
async function awsKeys(model: ModelConfig): Promise<AwsKeys | undefined> {
  const { auth, profile } = compatOf(model);
  const [accessKeyId, secretAccessKey, sessionToken] = model.apiKey?.split(":") ?? [];
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (model.apiKey || auth === "none" || headersFor(model).authorization) return undefined;
  return (await import("./aws-credentials.ts")).defaultAwsKeys(profile);
}

/** AWS's config files are read only for what the model's id, its address and the environment leave open. */
async function awsEndpoint(model: ModelConfig): Promise<AwsEndpoint> {
  const { id, baseUrl } = model;
  const { region: configured, profile } = compatOf(model);
  const region =
    /^arn:[^:]+:bedrock:([^:]+):/.exec(id)?.[1] ??
    /\bbedrock-runtime(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\./.exec(baseUrl ?? "")?.[1] ??
    (configured || undefined);
  if (region && baseUrl) return { region, baseUrl };
  return (await import("./aws-endpoint.ts")).resolveAwsEndpoint({ region, baseUrl }, profile);
}

/** GovCloud refuses `thinking.display`. */
function inRegion(request: ModelRequest, region: string): ModelRequest {
  if (!region.startsWith("us-gov-")) return request;
  const compat = compatOf(request.model);
  const omit = [...(compat.omit ?? []), "reasoningSummary"];
  return { ...request, model: { ...request.model, compat: { ...compat, omit } } };
}

export async function streamBedrock(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const keys = await awsKeys(model);
  const { region, baseUrl } = await awsEndpoint(model);
  const url = `${baseUrl.replace(/\/$/, "")}/model/${encodeURIComponent(model.id)}/converse-stream`;
  const body = JSON.stringify(withExtraBody(bedrockBody(inRegion(request, region)), model));
  let headers = { "content-type": "application/json", ...headersFor(keys ? { ...model, apiKey: undefined } : model) };
  if (keys) {
    const signed = await new AwsV4Signer({ ...keys, service: "bedrock", region, url, headers, body }).sign();
    headers = { ...headers, ...Object.fromEntries(signed.headers) };
  }
  const response = await post(url, body, { model, headers, signal: stream.signal });
  const reply = new ReplyBuilder(model.provider, response.headers);
  await readAwsEvents({ response, reply, stream }, decoder(reply, model, stream));
  return reply.finish(STOPS);
}
