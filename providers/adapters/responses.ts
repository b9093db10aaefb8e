import type * as Api from "openai/resources/responses/responses";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { type Usage, usageOf } from "../../src/core/usage.ts";
import { billingAt } from "../service-tier.ts";
import { headersFor, type Target, withExtraBody } from "../wire/http.ts";
import { readEvents } from "../wire/read.ts";
import { type Draft, ReplyBuilder, type StopReasons } from "../wire/reply.ts";
import { sendOpenAi } from "./openai.ts";
import { responsesBody } from "./responses-request.ts";

const STOPS: StopReasons = {
  completed: "stop",
  max_output_tokens: "length",
  content_filter: "guardRail",
  refusal: "guardRail",
  reasoning_deadline_exceeded: "retry",
};

const DRAFT_TYPES: Partial<Record<string, Draft["type"]>> = {
  message: "text",
  reasoning: "thinking",
  function_call: "toolCall",
};

function usageFrom(counts: Partial<Api.ResponseUsage>): Usage {
  const cacheRead = counts.input_tokens_details?.cached_tokens ?? 0;
  const cacheWrite = counts.input_tokens_details?.cache_write_tokens ?? 0;
  return usageOf({
    input: Math.max(0, (counts.input_tokens ?? 0) - cacheRead - cacheWrite),
    output: counts.output_tokens ?? 0,
    reasoning: counts.output_tokens_details?.reasoning_tokens ?? 0,
    cacheRead,
    cacheWrite,
  });
}

/** A finished item's text, and the rest of it that is sent back. Text is stored once, where a hook may change it. */
function contentsOf(item: Api.ResponseOutputItem): { text: string; opaque: object } | undefined {
  if (item.type === "reasoning") {
    const parts = item.summary?.length ? item.summary : (item.content ?? []);
    return { text: parts.map((part) => part.text).join("\n\n"), opaque: item };
  }
  if (item.type === "message") {
    const text = item.content.map((part) => (part.type === "output_text" ? part.text : "")).join("");
    return { text, opaque: { id: item.id, status: item.status, phase: item.phase ?? undefined } };
  }
  if (item.type !== "function_call") return undefined;
  return { text: item.arguments, opaque: { id: item.id, status: item.status, namespace: item.namespace ?? undefined } };
}

/** Azure may give a reasoning item's encrypted content only in the response's last event. */
function completeReasoning(drafts: readonly Draft[], output: readonly Api.ResponseOutputItem[]): void {
  for (const item of output) {
    if (item.type !== "reasoning" || !item.encrypted_content) continue;
    const streamed = drafts.map(({ opaque }) => opaque as Partial<typeof item> | undefined);
    const same = streamed.find((other) => other?.id === item.id);
    if (same) same.encrypted_content ||= item.encrypted_content;
  }
}

function decoder(reply: ReplyBuilder, model: ModelConfig): (event: Api.ResponseStreamEvent) => boolean | void {
  const drafts = new Map<number | string, Draft>();

  /** Some servers number no items. Theirs stream one at a time, and all finish at the end, in order. */
  const draftAt = (index: number | undefined, type: Draft["type"]): Draft => {
    let draft = drafts.get(index ?? type);
    if (!draft) drafts.set(index ?? type, (draft = reply.open(type)));
    return draft;
  };
  const finished = new Set<Draft>();

  const finishItem = (item: Api.ResponseOutputItem, index: number | undefined): void => {
    const type = DRAFT_TYPES[item.type];
    const contents = contentsOf(item);
    if (!type || !contents) return;
    const unnumbered = index === undefined && reply.drafts.find((other) => other.type === type && !finished.has(other));
    const draft = unnumbered || (index === undefined ? reply.open(type) : draftAt(index, type));
    finished.add(draft);
    if (!draft.text) reply.append(draft, contents.text);
    draft.text = contents.text || draft.text;
    draft.opaque = contents.opaque;
    if (item.type === "function_call") Object.assign(draft, { id: item.call_id, name: item.name });
  };

  return (event) => {
    switch (event.type) {
      case "response.output_text.delta":
        return reply.append(draftAt(event.output_index, "text"), event.delta);
      case "response.function_call_arguments.delta":
        return reply.append(draftAt(event.output_index, "toolCall"), event.delta);
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return reply.append(draftAt(event.output_index, "thinking"), event.delta);
      case "response.reasoning_summary_part.added":
        return reply.append(draftAt(event.output_index, "thinking"), event.summary_index > 0 ? "\n\n" : "");
      case "response.refusal.delta":
        reply.stopDetail = (reply.stopDetail ?? "") + event.delta;
        return;
      case "response.output_item.added": {
        const { item } = event;
        const type = DRAFT_TYPES[item.type];
        const call = item.type === "function_call" ? { id: item.call_id, name: item.name } : {};
        if (type) drafts.set(event.output_index ?? type, reply.open(type, call));
        return;
      }
      case "response.output_item.done":
        return finishItem(event.item, event.output_index);
      case "response.completed":
      case "response.incomplete":
      case "response.failed": {
        const { usage, error, incomplete_details: incomplete, output, service_tier: tier } = event.response;
        if (usage) reply.usage = usageFrom(usage);
        if (event.type === "response.failed") throw reply.failure({ error });
        completeReasoning(reply.drafts, output ?? []);
        reply.billing = billingAt(model, tier);
        const plain = event.type === "response.completed" ? "completed" : "incomplete";
        reply.rawStop = reply.stopDetail ? "refusal" : (incomplete?.reason ?? plain);
        reply.ended = true;
        return;
      }
      case "error":
        throw reply.failure(event);
      default:
        return event.type.startsWith("response.") && event.type !== "response.in_progress";
    }
  };
}

export async function streamResponses(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const target: Target = { model, headers: headersFor(model), signal: stream.signal };
  const body = withExtraBody(responsesBody(request), model);
  const response = await sendOpenAi((client) => client.responses.create(body), target);
  const reply = new ReplyBuilder(model.provider, response.headers);
  await readEvents({ response, reply, stream }, decoder(reply, model));
  return reply.finish(STOPS);
}
