import { untilAborted } from "../core/async.ts";
import { UsageError } from "../core/errors.ts";
import type { AgentEvent } from "../core/events.ts";
import type { Awaitable } from "../core/types.ts";

type Step = IteratorResult<AgentEvent, undefined>;

/** How far a run may get ahead of the loop that reads its events. */
const MAX_BACKLOG = 1024;

/** After these, the run acts on any `abort`, `steer` or `followUp`, so a reader gets the chance to call one. */
const DECISIVE = new Set<AgentEvent["type"]>(["turn_start", "tool_execution_start", "tool_execution_end", "turn_end"]);

/** Carries a run's events to the one loop that may read them. Not a generator, which would double what a delta costs. */
export class EventFeed {
  readonly #signal?: AbortSignal;
  #backlog: AgentEvent[] = [];
  /** How much of the backlog has been read. */
  #taken = 0;
  #reader: "none" | "reading" | "gone" = "none";
  #resultWanted = false;
  #ended = false;
  #outcome?: Promise<unknown>;
  /** Answers a reader that has caught up. */
  #wake?: (step: Awaitable<Step>) => void;
  /** What the run waits for, if it does. */
  #caughtUp?: PromiseWithResolvers<void>;
  #patience?: NodeJS.Immediate;
  #overfull = false;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  push(event: AgentEvent): Awaitable<void> {
    // Whoever awaits only the result should not pay for keeping every event.
    if (this.#reader === "none" && this.#resultWanted) this.#dismiss();
    if (this.#reader === "gone") return;
    if (this.#wake) this.#answer({ done: false, value: event });
    else this.#backlog.push(event);
    if (this.#reader === "none") return;
    // A reader that awaits the result inside its loop would otherwise wait for itself.
    if (this.#backlog.length >= MAX_BACKLOG && !this.#resultWanted) return this.#draining();
    if (event.type !== "message_update" && DECISIVE.has(event.type)) return this.#catchingUp();
  }

  end(): void {
    this.#ended = true;
    clearImmediate(this.#patience);
    if (this.#wake) this.#answer(this.#next());
  }

  /** Says that the result is wanted, after which no reader holds the run back for long. */
  letGo(): void {
    this.#resultWanted = true;
    this.#release();
  }

  /** If `outcome` rejects, that reaches the reader once it has had all events. */
  read(outcome: Promise<unknown>): AsyncIterator<AgentEvent, undefined> {
    if (this.#reader !== "none") {
      throw new UsageError("A run's events can be read once, and before awaiting its result.");
    }
    this.#reader = "reading";
    this.#outcome = outcome;
    outcome.catch(() => {});
    return { next: () => this.#next(), return: async () => this.#dismiss() };
  }

  #next(): Promise<Step> {
    if (this.#taken < this.#backlog.length) {
      return Promise.resolve({ done: false, value: this.#backlog[this.#taken++]! });
    }
    this.#empty();
    if (this.#ended) return Promise.resolve(this.#outcome).then(() => this.#dismiss());
    return new Promise((resolve) => (this.#wake = resolve));
  }

  #answer(step: Awaitable<Step>): void {
    this.#wake?.(step);
    this.#wake = undefined;
  }

  /** Lasts until the reader has handled all events. */
  #draining(): Promise<void> {
    this.#overfull = true;
    const { promise } = (this.#caughtUp ??= Promise.withResolvers());
    return this.#signal ? untilAborted(promise, this.#signal).catch(() => {}) : promise;
  }

  /** The same, unless the reader waits for something else: only then does the event loop get to an immediate. */
  #catchingUp(): Promise<void> {
    this.#patience ??= setImmediate(this.#losePatience);
    return (this.#caughtUp ??= Promise.withResolvers()).promise;
  }

  readonly #losePatience = (): void => {
    this.#patience = undefined;
    if (!this.#overfull) this.#release();
  };

  #release(): void {
    this.#caughtUp?.resolve();
    this.#caughtUp = undefined;
    this.#overfull = false;
  }

  #empty(): void {
    if (this.#backlog.length > 0) this.#backlog = [];
    this.#taken = 0;
    this.#release();
  }

  #dismiss(): IteratorReturnResult<undefined> {
    this.#reader = "gone";
    this.#empty();
    return { done: true, value: undefined };
  }
}
