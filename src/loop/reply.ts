import { ProviderError } from "../core/errors.ts";
import type { Ending } from "../core/events.ts";
import type { ModelFailure, SideRequest, TurnRecord } from "../core/hooks.ts";
import type { MaskedStream } from "../core/masking.ts";
import { type AssistantMessage, isSendable, type ReplyBlock } from "../core/messages.ts";
import { type Delta, type ModelConfig, type ModelRequest, type Reply, requestOptionsOf } from "../core/provider.ts";
import { errorInfo, PhiError } from "../util/errors.ts";
import { LimitReached } from "./budget.ts";
import { callModel, type CallObserver } from "./model-call.ts";
import { indexTools } from "./resolve-call.ts";
import type { Run } from "./run.ts";

/** Bounds `onModelError` hooks that would ask for a retry for ever. */
const MAX_RECOVERIES = 16;

type ReplyTimes = Pick<TurnRecord, "modelCalls" | "modelMs" | "timeToFirstTokenMs">;

/** What the model is asked next, as the hooks make it of the history. */
export async function buildRequest(run: Run): Promise<ModelRequest> {
  const view = await run.hooks.call("buildView", run.history);
  run.signal.throwIfAborted();
  return run.hooks.call("beforeCompletion", {
    ...requestOptionsOf(run.options),
    model: run.model,
    sessionId: run.sessionId,
    system: run.systemPrompt,
    messages: view.filter(isSendable),
    tools: indexTools(run.tools).offered,
  });
}

/** Asks for the turn's reply and streams it as events. After a `failure`, the reply holds what had arrived. */
export async function streamReply(
  run: Run,
  request: ModelRequest,
  times: ReplyTimes,
): Promise<{ reply: AssistantMessage; failure?: Ending }> {
  await run.emit({ type: "message_start", message: messageFrom(request.model, { content: [], stopReason: "stop" }) });
  const stream = new ReplyStream(run, times);
  for (let recoveries = 0; ; recoveries++) {
    try {
      const answer = await callModel(run, request, { observer: stream }).catch(async (error: unknown) => {
        request = await recover(run, error, { request, recoveries });
      });
      if (!answer) continue;
      const reply = messageFrom(request.model, answer);
      await stream.flush();
      stream.end();
      if (!isSendable(reply)) return { reply, failure: run.endingFor(replyError(answer)) };
      return { reply: await run.hooks.call("afterCompletion", reply) };
    } catch (error) {
      stream.end();
      const failure = error instanceof LimitReached ? error.ending : run.endingFor(error);
      const stopReason = run.signal.aborted ? "aborted" : "error";
      const partial = { content: stream.content, stopReason, errorMessage: failure.error?.message } as const;
      return { reply: messageFrom(request.model, partial), failure };
    }
  }
}

/** A model call outside the conversation, such as for a summary. */
export async function completeAside(run: Run, { signal, ...side }: SideRequest): Promise<AssistantMessage> {
  const overspent = run.budget.overspent();
  if (overspent) throw new LimitReached(overspent);
  const model = side.model ?? run.model;
  const request: ModelRequest = { cache: "disabled", tools: [], ...side, model, sessionId: run.sessionId };
  const reply = await callModel(run, request, { signal });
  const message = messageFrom(model, reply);
  if (!isSendable(message)) throw replyError(reply);
  return message;
}

/** Returns the request to try next if a hook asks for that, and else throws the error. */
async function recover(run: Run, error: unknown, failed: Omit<ModelFailure, "error">): Promise<ModelRequest> {
  if (!(error instanceof ProviderError) || run.signal.aborted || failed.recoveries >= MAX_RECOVERIES) throw error;
  for (const hook of run.hooks.of("onModelError")) {
    if (!(await run.hooks.orSkip("onModelError", () => hook({ error, ...failed }, run)))) continue;
    await run.emit({ type: "retry", attempt: failed.recoveries + 1, delayMs: 0, error: errorInfo(error) });
    return buildRequest(run);
  }
  throw error;
}

function messageFrom({ api, provider, id: model }: ModelConfig, reply: Reply): AssistantMessage {
  const { content, stopReason, rawStopReason, usage, errorMessage, prefix } = reply;
  const fields = { content, stopReason, rawStopReason, usage, errorMessage, prefix };
  return { role: "assistant", ...fields, api, provider, model, timestamp: Date.now() };
}

function replyError({ errorMessage, rawStopReason, stopReason }: Reply): PhiError {
  return new PhiError("provider", errorMessage ?? `The model stopped with "${rawStopReason ?? stopReason}".`);
}

/** Emits deltas, and keeps the text so far for `onStream` and for a reply that breaks off. */
class ReplyStream implements CallObserver {
  content: ReplyBlock[] = [];
  readonly #run: Run;
  readonly #times: ReplyTimes;
  readonly #started = performance.now();
  /** The current attempt's text of the latest type. Absent once the reply is over. */
  #open?: { type: Delta["type"]; text: MaskedStream };

  constructor(run: Run, times: ReplyTimes) {
    this.#run = run;
    this.#times = times;
  }

  onAttempt(): void {
    this.#times.modelCalls++;
    this.content = [];
    this.#open = { type: "text", text: this.#run.setup.masker.maskStream() };
  }

  async onDelta(delta: Delta): Promise<void> {
    const [{ hooks, model, options }, open] = [this.#run, this.#open];
    this.#times.timeToFirstTokenMs ??= performance.now() - this.#started;
    this.#collect(delta);
    if (hooks.of("onStream").length > 0) {
      await hooks.call("onStream", {
        delta,
        message: messageFrom(model, { content: this.content, stopReason: "stop" }),
      });
    } else if (options.streaming === false) return;
    // The attempt may have been abandoned while a hook ran.
    if (!open || open !== this.#open) return;
    const flushed = open.type === delta.type ? undefined : this.flush();
    open.type = delta.type;
    await Promise.all([flushed, this.#emit(open.type, open.text.push(delta.delta))]);
  }

  /** Emits the text that masking has held back. */
  async flush(): Promise<void> {
    if (this.#open) await this.#emit(this.#open.type, this.#open.text.flush());
  }

  end(): void {
    this.#open = undefined;
    this.#times.modelMs = performance.now() - this.#started;
  }

  async #emit(type: Delta["type"], delta: string): Promise<void> {
    if (delta) await this.#run.emit({ type: "message_update", delta: { type, delta } });
  }

  #collect({ type, delta }: Delta): void {
    const last = this.content.at(-1);
    if (last?.type === "text" && type === "text") last.text += delta;
    else if (last?.type === "thinking" && type === "thinking") last.thinking += delta;
    else if (type !== "toolCall") {
      this.content.push(type === "text" ? { type, text: delta } : { type, thinking: delta });
    }
  }
}
