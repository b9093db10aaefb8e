import { untilAborted } from "../core/async.ts";
import { UsageError } from "../core/errors.ts";
import type { AgentEvent, EventListener, RunSummary } from "../core/events.ts";
import { isSendable, type Message, textOf } from "../core/messages.ts";
import type { Awaitable } from "../core/types.ts";

/** How far a run may get ahead of the loop that reads its events. */
const MAX_BACKLOG = 1024;

/** After these, the run acts on any `abort`, `steer` or `followUp`, so a reader gets the chance to call one. */
const DECISIVE = new Set<AgentEvent["type"]>(["turn_start", "tool_execution_start", "tool_execution_end", "turn_end"]);

export interface RunResult<Output = unknown> extends RunSummary {
  /** The model's last words. With structured output, the checked value as JSON, or nothing. */
  text: string;
  /** With structured output, the checked value, if the last turn gave one. */
  output?: Output;
}

/** A run under way. Iterate it for its events, await `result`, or both. Leaving the loop does not end the run. */
export class AgentRun<Result = RunResult> implements AsyncIterable<AgentEvent> {
  readonly #result: Promise<Result>;
  readonly #signal?: AbortSignal;
  #backlog: AgentEvent[] = [];
  #reader: "none" | "reading" | "gone" = "none";
  #resultWanted = false;
  #done = false;
  #wakeReader?: () => void;
  #drained?: PromiseWithResolvers<void>;
  #caughtUp?: PromiseWithResolvers<void> & { patience: NodeJS.Immediate };

  /** Once `signal` fires, the run is no longer held back for its reader, who may be waiting for it to end. */
  constructor(start: (onEvent: EventListener) => Promise<Result>, signal?: AbortSignal) {
    this.#signal = signal;
    this.#result = start((event) => this.#push(event)).finally(() => {
      this.#done = true;
      this.#wakeReader?.();
    });
  }

  /** A failed run resolves too: see its `outcome` and `error`. */
  get result(): Promise<Result> {
    this.#resultWanted = true;
    this.#release();
    return this.#result;
  }

  /** Not a generator, which would double what a delta costs. */
  [Symbol.asyncIterator](): AsyncIterator<AgentEvent, undefined> {
    if (this.#reader !== "none") {
      throw new UsageError("A run's events can be read once, and before awaiting its result.");
    }
    this.#reader = "reading";
    // A failure reaches the reader once it has caught up.
    this.#result.catch(() => {});
    let batch = this.#takeBacklog();
    const refill = async (): Promise<IteratorResult<AgentEvent, undefined>> => {
      if (this.#backlog.length === 0 && this.#done) return this.#result.then(() => this.#dismissReader());
      if (this.#backlog.length === 0) {
        this.#onCaughtUp();
        await new Promise<void>((resolve) => (this.#wakeReader = resolve));
      }
      batch = this.#takeBacklog();
      return next();
    };
    const next = (): Promise<IteratorResult<AgentEvent, undefined>> => {
      const step = batch.next();
      return step.done ? refill() : Promise.resolve(step);
    };
    return { next, return: async () => this.#dismissReader() };
  }

  #takeBacklog(): ArrayIterator<AgentEvent> {
    const events = this.#backlog;
    this.#backlog = [];
    this.#release();
    return events.values();
  }

  #push(event: AgentEvent): Awaitable<void> {
    // Whoever awaits only the result should not pay for keeping every event.
    if (this.#reader === "none" && this.#resultWanted) this.#dismissReader();
    if (this.#reader === "gone") return;
    this.#backlog.push(event);
    this.#wakeReader?.();
    this.#wakeReader = undefined;
    if (this.#reader !== "reading") return;
    // A reader that awaits the result inside its loop would otherwise wait for itself.
    if (!this.#resultWanted && this.#backlog.length >= MAX_BACKLOG) {
      const { promise } = (this.#drained ??= Promise.withResolvers());
      return this.#signal ? untilAborted(promise, this.#signal).catch(() => {}) : promise;
    }
    if (event.type !== "message_update" && DECISIVE.has(event.type)) return this.#catchingUp();
  }

  /** Lasts until the reader has handled all events, or is seen to wait for something else. */
  #catchingUp(): Promise<void> {
    this.#caughtUp ??= { ...Promise.withResolvers<void>(), patience: setImmediate(this.#onCaughtUp) };
    return this.#caughtUp.promise;
  }

  readonly #onCaughtUp = (): void => {
    if (!this.#caughtUp) return;
    clearImmediate(this.#caughtUp.patience);
    this.#caughtUp.resolve();
    this.#caughtUp = undefined;
  };

  #release(): void {
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  #dismissReader(): IteratorReturnResult<undefined> {
    this.#reader = "gone";
    this.#takeBacklog();
    return { done: true, value: undefined };
  }
}

/** The text of the newest reply that came whole. */
export function lastWords(messages: readonly Message[]): string {
  const reply = messages.findLast((message) => message.role === "assistant" && isSendable(message));
  return reply?.role === "assistant" ? textOf(reply) : "";
}
