import { PhiError, ProviderError } from "../core/errors.ts";
import type { Ending } from "../core/events.ts";
import type { SideRequest, TurnRecord } from "../core/hooks.ts";
import { type AssistantMessage, isSendable, type Message, type ReplyBlock } from "../core/messages.ts";
import type { Delta, ModelConfig, ModelRequest, Reply } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import { replaced } from "./hook-runner.ts";
import { callModel, type CallObserver } from "./model-call.ts";
import type { Run } from "./run.ts";
import { toolSet } from "./tool-set.ts";

/** Bounds hooks that would ask for another try for ever. */
const MAX_RECOVERIES = 16;

export interface TurnReply {
  message: AssistantMessage;
  /** Present if no reply came; `message` then holds what had arrived. */
  failure?: Ending;
}

/** Asks the model for the turn's reply, streams it as events and stores it. Appended messages are then held. */
export async function requestReply(run: Run, first: ModelRequest, record: TurnRecord): Promise<TurnReply> {
  let request = first;
  await run.checkpoint("before_llm");
  await run.emit({ type: "message_start", message: messageFrom(request.model, { content: [], stopReason: "stop" }) });

  const started = performance.now();
  const stream = new ReplyStream(run, record);
  let message: AssistantMessage;
  let failure: Ending | undefined;
  try {
    const reply = await withRecovery(run, request, (next) => callModel(run, (request = next), stream));
    message = messageFrom(request.model, reply);
    if (!isSendable(message)) failure = run.endingFor(replyError(reply));
  } catch (error) {
    failure = run.endingFor(error);
    const stopReason = run.signal.aborted ? "aborted" : "error";
    message = messageFrom(request.model, { content: stream.blocks, stopReason, errorMessage: failure.error?.message });
  }
  record.modelMs = performance.now() - started;

  if (!failure) message = await run.hooks.transform("afterCompletion", message);
  run.holdMessages();
  message = await run.store(message);
  await run.emit({ type: "message_end", message });
  return { message, failure };
}

export async function completeAside(run: Run, side: SideRequest): Promise<AssistantMessage> {
  const model = side.model ?? run.model;
  const reply = await callModel(run, { cache: "disabled", ...side, model, sessionId: run.sessionId, tools: [] });
  const message = messageFrom(model, reply);
  if (!isSendable(message)) throw replyError(reply);
  return message;
}

async function withRecovery(
  run: Run,
  first: ModelRequest,
  call: (request: ModelRequest) => Promise<Reply>,
): Promise<Reply> {
  for (let request = first, recoveries = 0; ; recoveries++) {
    try {
      return await call(request);
    } catch (error) {
      if (!(error instanceof ProviderError) || run.signal.aborted || recoveries >= MAX_RECOVERIES) throw error;
      let retry: boolean | void = false;
      for (const hook of run.hooks.of("onModelError")) {
        retry ||= await run.hooks.attempt("onModelError", () => hook({ error, request, recoveries }, run));
      }
      if (!retry) throw error;
      const { kind, message } = error;
      await run.emit({ type: "retry", attempt: recoveries + 1, delayMs: 0, error: { kind, message } });
      request = await buildRequest(run);
    }
  }
}

export async function buildRequest(run: Run): Promise<ModelRequest> {
  let view: readonly Message[] = run.history;
  for (const hook of run.hooks.of("buildView")) {
    try {
      view = replaced(view, await run.hooks.patiently(hook(view, run)));
    } catch (error) {
      if (error instanceof PhiError || run.signal.aborted) throw error;
      run.hooks.report("buildView", error);
    }
  }
  run.signal.throwIfAborted();
  const { thinking, maxTokens, temperature, cache } = run.config;
  return run.hooks.transform("beforeCompletion", {
    thinking,
    maxTokens,
    temperature,
    cache,
    model: run.model,
    sessionId: run.sessionId,
    system: run.systemPrompt,
    messages: view.filter(isSendable),
    tools: toolSet(run.tools).offered,
  });
}

function messageFrom(model: ModelConfig, reply: Reply): AssistantMessage {
  return {
    role: "assistant",
    ...reply,
    api: model.api,
    provider: model.provider,
    model: model.id,
    timestamp: Date.now(),
  };
}

function replyError(reply: Reply): PhiError {
  return new PhiError(
    "provider",
    reply.errorMessage ?? `The model stopped with "${reply.rawStopReason ?? reply.stopReason}".`,
  );
}

/** Passes deltas on, and keeps the text so far for `onStream` and for a reply that breaks off. */
class ReplyStream implements CallObserver {
  blocks: ReplyBlock[] = [];
  readonly #run: Run;
  readonly #record: TurnRecord;
  readonly #started = performance.now();
  readonly #hooked: boolean;

  constructor(run: Run, record: TurnRecord) {
    this.#run = run;
    this.#record = record;
    this.#hooked = run.hooks.of("onStream").length > 0;
  }

  onAttempt(): void {
    this.#record.modelCalls++;
    this.blocks = [];
  }

  onDelta(delta: Delta): Awaitable<void> {
    this.#record.timeToFirstTokenMs ??= performance.now() - this.#started;
    this.#accumulate(delta);
    if (this.#hooked) return this.#throughHooks(delta);
    if (this.#run.config.streaming !== false) return this.#run.events.emitDelta(delta);
  }

  async #throughHooks(delta: Delta): Promise<void> {
    const message = messageFrom(this.#run.model, { content: this.blocks, stopReason: "stop" });
    await this.#run.hooks.notify("onStream", { delta, message });
    await this.#run.emit({ type: "message_update", delta });
  }

  #accumulate({ type, delta }: Delta): void {
    const last = this.blocks.at(-1);
    if (type === "text") {
      if (last?.type === "text") last.text += delta;
      else this.blocks.push({ type, text: delta });
    } else if (type === "thinking") {
      if (last?.type === "thinking") last.thinking += delta;
      else this.blocks.push({ type, thinking: delta });
    }
  }
}
