import { ProviderError } from "../../src/core/errors.ts";
import type { ReplyBlock, ReplyStopReason } from "../../src/core/messages.ts";
import type { Delta, Reply } from "../../src/core/provider.ts";
import { type Billing, type Usage, usageOf } from "../../src/core/usage.ts";
import { messageOf } from "../../src/util/errors.ts";
import { nestsWithin } from "../../src/util/nesting.ts";
import { isObject, type JsonObject, parseExactJson } from "../../src/util/types.ts";
import { requestIdOf, vendorError } from "./errors.ts";

/** The limit on the text of one reply, and on one event of its stream. */
export const MAX_REPLY_CHARS = 64 * 1024 * 1024;
const MAX_ARGUMENT_DEPTH = 128;
/** So many in one read mean that the reader has fallen behind. Further ones are joined, so that it can catch up. */
const MAX_WAITING_DELTAS = 64;
const CHARS_PER_TOKEN = 4;
const CUT_OFF = "The reply reached its output limit before the arguments were complete.";

/** What a protocol's stop reasons mean. `retry` is a failure that another attempt may not have. */
export type StopReasons = Readonly<Record<string, ReplyStopReason | "retry">>;

/** A block while it streams. A call's `text` is its arguments. */
export interface Draft {
  type: Delta["type"];
  text: string;
  id?: string;
  name?: string;
  opaque?: unknown;
}

/** Returns the arguments, or why they are unusable. Broken JSON is never repaired. */
function parseArguments(text: string): JsonObject | string {
  try {
    const value: unknown = (text.trim() ? parseExactJson(text) : null) ?? {};
    if (!isObject(value)) return "The arguments are not a JSON object.";
    const tooDeep = !nestsWithin(value, MAX_ARGUMENT_DEPTH);
    return tooDeep ? `The arguments are nested more than ${MAX_ARGUMENT_DEPTH} levels deep.` : value;
  } catch (error) {
    return `The arguments are not valid JSON, perhaps because the output limit cut them off (${messageOf(error)}).`;
  }
}

function blockOf({ type, text, id = "", name = "", opaque }: Draft, cutOff: boolean): ReplyBlock {
  const replay = opaque === undefined ? {} : { opaque };
  if (type === "text") return { type, text, ...replay };
  if (type === "thinking") return { type, thinking: text, ...replay };
  const parsed = cutOff ? CUT_OFF : parseArguments(text);
  const args = typeof parsed === "string" ? { arguments: {}, invalid: parsed } : { arguments: parsed };
  return { type, id, name, ...args, ...replay };
}

/** Collects a reply as an adapter decodes it. */
export class ReplyBuilder {
  readonly drafts: Draft[] = [];
  /** Deltas that the reader has yet to pass on. */
  deltas: Delta[] = [];
  /** The vendor's stop reason. A reply without one was cut short. */
  rawStop?: string;
  /** The vendor's explanation of a stop that is no answer. */
  stopDetail?: string;
  usage?: Usage;
  billing?: Billing;
  /** Set by the protocol's last event, after which nothing need be read. */
  ended = false;
  readonly #provider: string;
  readonly #headers: Headers;
  #size = 0;

  constructor(provider: string, headers: Headers) {
    this.#provider = provider;
    this.#headers = headers;
  }

  open(type: Draft["type"], fields?: Pick<Draft, "id" | "name" | "opaque">): Draft {
    const draft = { type, text: "", ...fields };
    this.drafts.push(draft);
    return draft;
  }

  append(draft: Draft, delta: string | null | undefined): void {
    if (!delta) return;
    if ((this.#size += delta.length) > MAX_REPLY_CHARS) throw this.tooLarge();
    draft.text += delta;
    const last = this.deltas.length >= MAX_WAITING_DELTAS ? this.deltas.at(-1) : undefined;
    if (last?.type === draft.type) last.delta += delta;
    else this.deltas.push({ type: draft.type, delta });
  }

  /** Vendors count the output only at the end, so until then it is estimated. */
  usedSoFar(): Usage {
    return usageOf({
      ...this.usage,
      output: Math.max(this.usage?.output ?? 0, Math.ceil(this.#size / CHARS_PER_TOKEN)),
    });
  }

  /** An error that the vendor sent inside the stream. */
  failure(body: unknown): ProviderError {
    return vendorError({ provider: this.#provider, headers: this.#headers, body, usage: this.usage });
  }

  broken(what: string, details?: { cause?: unknown; retryable?: boolean }): ProviderError {
    const requestId = requestIdOf(this.#headers);
    const message = `The reply from ${this.#provider} ${what}${requestId ? ` (request ${requestId})` : ""}.`;
    return new ProviderError("broken_stream", message, { requestId, usage: this.usage, ...details });
  }

  tooLarge(): ProviderError {
    return this.broken("is larger than 64 MiB", { retryable: false });
  }

  finish(reasons: StopReasons): Reply {
    const { rawStop, stopDetail, usage, billing } = this;
    if (!rawStop) throw this.broken("ended before it was complete");
    const reason = (Object.hasOwn(reasons, rawStop) && reasons[rawStop]) || "error";
    const stopped = `stopped with "${rawStop}"${stopDetail ? `: ${stopDetail}` : ""}`;
    if (reason === "retry") throw this.broken(stopped);
    const drafts = this.drafts.filter((draft) => draft.text || draft.opaque || draft.type === "toolCall");
    const lastCall = drafts.findLast((draft) => draft.type === "toolCall");
    const answered = reason === "stop" || reason === "toolUse";
    const failed = reason === "error" || reason === "guardRail";
    return {
      content: drafts.map((draft) => blockOf(draft, reason === "length" && draft === lastCall)),
      stopReason: answered ? (lastCall ? "toolUse" : "stop") : reason,
      rawStopReason: rawStop,
      ...(usage && { usage }),
      ...(billing && { billing }),
      ...(failed && { errorMessage: `The model ${stopped}${stopDetail ? "" : "."}` }),
    };
  }
}
