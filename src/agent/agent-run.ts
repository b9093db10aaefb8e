import type { AgentEvent, EventListener, RunSummary } from "../core/events.ts";
import { isSendable, type Message, textOf } from "../core/messages.ts";
import { anySignal, untilAborted } from "../util/async.ts";
import { UsageError } from "../util/errors.ts";

export interface RunResult<Output = unknown> extends RunSummary {
  /** The model's last words. With structured output, the checked value as JSON, or nothing. */
  text: string;
  /** With structured output, the checked value, if the last turn gave one. */
  output?: Output;
}

/** How far a run may get ahead of the loop that reads its events. */
const MAX_BACKLOG = 1024;

/** After these, the run acts on any `abort`, `steer` or `followUp`, so a reader gets the chance to call one. */
const SYNC_POINTS = new Set<AgentEvent["type"]>([
  "turn_start",
  "tool_execution_start",
  "tool_execution_end",
  "turn_end",
]);

/** A run under way. Iterate it for its events, await `result`, or both. Leaving the loop does not end the run. */
export class AgentRun<Result = RunResult> implements AsyncIterable<AgentEvent> {
  readonly #result: Promise<Result>;
  readonly #signal: AbortSignal;
  #backlog: AgentEvent[] = [];
  #reader: "none" | "reading" | "gone" = "none";
  #resultWanted = false;
  #ended = false;
  #wakeReader = (): void => {};
  #drained = Promise.withResolvers<void>();

  /** Once `signal` fires, there is no more backpressure: the reader may be waiting for the run to end. */
  constructor(start: (onEvent: EventListener) => Promise<Result>, signal?: AbortSignal) {
    this.#signal = anySignal(signal);
    this.#result = start((event) => this.#push(event)).finally(() => {
      this.#ended = true;
      this.#wakeReader();
    });
  }

  /** A failed run resolves too: see its `outcome` and `error`. */
  get result(): Promise<Result> {
    // A reader that awaits the result inside its loop would otherwise deadlock.
    this.#resultWanted = true;
    this.#resumeRun();
    return this.#result;
  }

  [Symbol.asyncIterator](): AsyncIterator<AgentEvent, void> {
    if (this.#reader !== "none") {
      throw new UsageError("A run's events can be read once, and before awaiting its result.");
    }
    this.#reader = "reading";
    // A rejection reaches the reader once it has had all events.
    this.#result.catch(() => {});
    return this.#read();
  }

  async *#read(): AsyncGenerator<AgentEvent, void> {
    try {
      while (this.#backlog.length > 0 || !this.#ended) {
        for (let event; (event = this.#backlog.shift());) yield event;
        this.#resumeRun();
        if (!this.#ended) await new Promise<void>((resolve) => (this.#wakeReader = resolve));
      }
      await this.#result;
    } finally {
      this.#dropReader();
    }
  }

  async #push(event: AgentEvent): Promise<void> {
    // Whoever awaits only the result should not pay for keeping every event.
    if (this.#reader === "none" && this.#resultWanted) this.#dropReader();
    if (this.#reader === "gone") return;
    this.#backlog.push(event);
    this.#wakeReader();
    if (this.#reader === "none") return;
    const drained = this.#drained.promise;
    if (this.#backlog.length >= MAX_BACKLOG && !this.#resultWanted) await untilAborted(drained, this.#signal);
    // Wait for the reader to drain, unless it is blocked on I/O: only then does the event loop reach an immediate.
    else if (SYNC_POINTS.has(event.type)) await Promise.race([drained, new Promise(setImmediate)]);
  }

  #resumeRun(): void {
    this.#drained.resolve();
    this.#drained = Promise.withResolvers();
  }

  #dropReader(): void {
    this.#reader = "gone";
    this.#backlog = [];
    this.#resumeRun();
  }
}

/** The text of the newest reply that came whole. */
export function lastWords(messages: readonly Message[]): string {
  const reply = messages.findLast((message) => message.role === "assistant" && isSendable(message));
  return reply?.role === "assistant" ? textOf(reply) : "";
}
