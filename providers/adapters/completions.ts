import type { CompletionUsage } from "openai/resources/completions";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { type Usage, usageOf } from "../../src/core/usage.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { compatOf } from "../compat.ts";
import { cacheKey } from "../request/cache.ts";
import { billingAt } from "../service-tier.ts";
import { headersFor, withExtraBody } from "../wire/http.ts";
import { readEvents } from "../wire/read.ts";
import { type Draft, ReplyBuilder, type StopReasons } from "../wire/reply.ts";
import { completionsBody, type ReasoningReplay } from "./completions-request.ts";
import { sendOpenAi } from "./openai.ts";

const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_text"] as const;

const STOPS: StopReasons = {
  stop: "stop",
  end: "stop",
  eos: "stop",
  tool_calls: "toolUse",
  function_call: "toolUse",
  length: "length",
  model_length: "length",
  content_filter: "guardRail",
  refusal: "guardRail",
  error: "retry",
  network_error: "retry",
  insufficient_system_resource: "retry",
};

// The stream as the compatible backends really send it, which is looser than the SDK's types.

interface Counts extends Partial<CompletionUsage> {
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
  cost?: unknown;
  /** OpenRouter, with the user's own key for the vendor: `cost` is then its fee alone. */
  is_byok?: boolean;
  cost_details?: { upstream_inference_cost?: number | null };
}

interface CallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
  /** Gemini's signature, as Google and LiteLLM each pass it on. */
  extra_content?: unknown;
  provider_specific_fields?: unknown;
}

type ReasoningDetail = { type?: string; index?: number; text?: string; summary?: string };

type ThinkingBlock = { type?: string; thinking?: string | null; signature?: string | null; data?: string };

interface ContentPart {
  text?: string;
  thinking?: string | ContentPart[];
}

interface ChoiceDelta extends Partial<Record<(typeof REASONING_FIELDS)[number], string | null>> {
  role?: string;
  content?: string | ContentPart[] | null;
  refusal?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
  thinking_blocks?: ThinkingBlock[] | null;
  reasoning_items?: JsonObject[] | null;
  tool_calls?: CallDelta[] | null;
}

interface Chunk {
  choices?: { delta?: ChoiceDelta; finish_reason?: string | null; usage?: Counts; error?: unknown }[] | null;
  usage?: Counts | null;
  service_tier?: string | null;
  error?: unknown;
}

function usageFrom(counts: Counts): Usage {
  const { prompt_tokens: prompt = 0, completion_tokens: completion = 0, prompt_tokens_details: details } = counts;
  const cacheRead = details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens ?? 0;
  const cacheWrite = details?.cache_write_tokens ?? 0;
  const reasoning = counts.completion_tokens_details?.reasoning_tokens ?? 0;
  const countedApart = counts.total_tokens === prompt + completion + reasoning;
  const output = countedApart ? completion + reasoning : completion;
  return usageOf({ input: Math.max(0, prompt - cacheRead - cacheWrite), output, reasoning, cacheRead, cacheWrite });
}

function costFrom({ cost, is_byok: ownKey, cost_details: details }: Counts): number | undefined {
  return typeof cost === "number" && cost >= 0 ? cost + ((ownKey && details?.upstream_inference_cost) || 0) : undefined;
}

class Decoder {
  /** The closing chunk, with usage and no choices, has come. */
  counted = false;
  readonly #reply: ReplyBuilder;
  readonly #model: ModelConfig;
  // Text, reasoning and calls may be interleaved. Each is gathered apart, and a draft that stays empty is dropped.
  readonly #thinking: Draft;
  readonly #text: Draft;
  readonly #details: ReasoningDetail[] = [];
  readonly #blocks: ThinkingBlock[] = [];
  readonly #callsByIndex = new Map<number | undefined, Draft>();
  #lastCall?: Draft;

  constructor(reply: ReplyBuilder, model: ModelConfig) {
    this.#model = model;
    this.#reply = reply;
    this.#thinking = reply.open("thinking");
    this.#text = reply.open("text");
  }

  /** False for a chunk with nothing in it, which some gateways send as a ping. */
  decode(chunk: Chunk): boolean {
    const reply = this.#reply;
    const choice = chunk.choices?.[0];
    const counts = chunk.usage ?? choice?.usage;
    if (counts) reply.usage = usageFrom(counts);
    const cost = counts && compatOf(this.#model).reportsCost ? costFrom(counts) : undefined;
    reply.billing = cost === undefined ? (reply.billing ?? billingAt(this.#model, chunk.service_tier)) : { cost };
    if (chunk.error || choice?.error) throw reply.failure(chunk.error ? chunk : choice);
    this.counted = Boolean(counts) && !choice && reply.drafts.some((draft) => draft.text);
    if (choice?.finish_reason) reply.rawStop = choice.finish_reason;
    const delta = choice?.delta;
    if (delta) {
      this.#addReasoning(delta);
      for (const block of delta.thinking_blocks ?? []) this.#addThinkingBlock(block);
      if (Array.isArray(delta.content)) for (const part of delta.content) this.#addPart(part, this.#text);
      else reply.append(this.#text, delta.content);
      if (delta.refusal) reply.stopDetail = (reply.stopDetail ?? "") + delta.refusal;
      if (delta.tool_calls) for (const call of delta.tool_calls) this.#addCall(call);
    }
    return Boolean(
      choice?.finish_reason || delta?.role || delta?.tool_calls?.length || delta?.reasoning_details?.length,
    );
  }

  #addPart({ text, thinking }: ContentPart, draft: Draft): void {
    if (Array.isArray(thinking)) for (const part of thinking) this.#addPart(part, this.#thinking);
    else this.#reply.append(thinking ? this.#thinking : draft, thinking || text);
  }

  #addReasoning(delta: ChoiceDelta): void {
    const field = REASONING_FIELDS.find((name) => delta[name]);
    if (field) {
      this.#reply.append(this.#thinking, delta[field]);
      this.#thinking.opaque ??= { field } satisfies ReasoningReplay;
    }
    if (delta.reasoning_items?.length) {
      // OpenAI refuses a reasoning item with an id unless the next item has its own, which LiteLLM does not keep.
      const items = delta.reasoning_items.map((item) => ({ ...item, id: undefined }));
      this.#thinking.opaque = { items } satisfies ReasoningReplay;
    }
    for (const piece of delta.reasoning_details ?? []) {
      this.#thinking.opaque = { details: this.#details } satisfies ReasoningReplay;
      const last = this.#details.at(-1);
      if (!last || last.type !== piece.type || last.index !== piece.index || piece.type === "reasoning.encrypted") {
        this.#details.push(piece);
        continue;
      }
      const { text, summary, ...rest } = piece;
      if (text) last.text = (last.text ?? "") + text;
      if (summary) last.summary = (last.summary ?? "") + summary;
      Object.assign(last, Object.fromEntries(Object.entries(rest).filter(([, value]) => value)));
    }
  }

  /** A block comes in pieces, the last of which has its signature. Some versions of LiteLLM repeat all its text there. */
  #addThinkingBlock({ type, thinking, signature, data }: ThinkingBlock): void {
    const last = this.#blocks.at(-1);
    if (type === "redacted_thinking") this.#blocks.push({ type, data });
    else if (last?.type !== "thinking" || last.signature) {
      this.#blocks.push({ type: "thinking", thinking: thinking ?? "", signature });
    } else {
      Object.assign(last, {
        signature,
        thinking: signature && thinking === last.thinking ? thinking : `${last.thinking}${thinking ?? ""}`,
      });
    }
    if (signature || data) {
      this.#thinking.opaque = {
        blocks: this.#blocks.filter((block) => block.signature || block.data),
      } satisfies ReasoningReplay;
    }
  }

  /** Backends leave out the index, give every call the same one, or repeat and blank the id and name. */
  #addCall({ index, id, function: part, extra_content, provider_specific_fields }: CallDelta): void {
    let call = this.#callsByIndex.get(index) ?? (id || part?.name ? undefined : this.#lastCall);
    if (id && call?.id && call.id !== id) call = this.#reply.drafts.find((draft) => draft.id === id);
    call ??= this.#reply.open("toolCall");
    this.#callsByIndex.set(index, (this.#lastCall = call));
    call.id ||= id ?? undefined;
    call.name ||= part?.name ?? undefined;
    for (const [field, value] of Object.entries({ extra_content, provider_specific_fields })) {
      if (value) call.opaque = { ...(call.opaque as object | undefined), [field]: value };
    }
    const args = part?.arguments ?? "";
    this.#reply.append(call, typeof args === "string" ? args : JSON.stringify(args));
  }
}

export async function streamCompletions(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const { cacheKey: keyPlace = "body" } = compatOf(model);
  const key = keyPlace !== "body" && cacheKey(request);
  const target = { model, headers: { ...(key && { [keyPlace]: key }), ...headersFor(model) }, signal: stream.signal };
  const body = withExtraBody(completionsBody(request), model);
  const response = await sendOpenAi((client) => client.chat.completions.create(body), target);
  const reply = new ReplyBuilder(model.provider, response.headers);
  const decoder = new Decoder(reply, model);
  await readEvents({ response, reply, stream }, (chunk: Chunk) => decoder.decode(chunk));
  // Some backends close the stream properly and never give a reason.
  if (reply.ended || decoder.counted) reply.rawStop ??= "stop";
  if (reply.rawStop && reply.stopDetail) reply.rawStop = "refusal";
  return reply.finish(STOPS);
}
