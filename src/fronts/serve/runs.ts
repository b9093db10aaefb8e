import pLimit, { type LimitFunction } from "p-limit";
import type { EventListener } from "../../core/events.ts";
import type { JobResult } from "../../job/result.ts";
import { untilAborted } from "../../util/async.ts";
import { PhiError } from "../../util/errors.ts";

const MAX_WAITING = 1000;

export interface RunRequest {
  prompt: string;
  session?: string;
  signal: AbortSignal;
  onEvent: EventListener;
}

export type RunJob = (request: RunRequest) => Promise<JobResult>;

/** The runs of one server: a bounded number at once, and the rest in order of arrival. */
export class RunPool {
  readonly #runJob: RunJob;
  readonly #limit: LimitFunction;
  /** Running and waiting, each with the promise of its end. */
  readonly #accepted = new Map<AbortController, Promise<unknown>>();
  #draining = false;

  constructor(runJob: RunJob, concurrency: number) {
    this.#runJob = runJob;
    this.#limit = pLimit(concurrency);
  }

  /** How many runs are going or waiting. */
  get size(): number {
    return this.#accepted.size;
  }

  async run(request: RunRequest): Promise<JobResult> {
    if (this.#draining) throw new PhiError("unavailable", "The server is shutting down. Try again later.");
    if (this.#limit.pendingCount >= MAX_WAITING) {
      throw new PhiError("unavailable", `The server is busy: ${MAX_WAITING} runs are waiting. Try again later.`);
    }
    const stop = new AbortController();
    const signal = AbortSignal.any([request.signal, stop.signal]);
    const result = this.#limit(() => {
      signal.throwIfAborted();
      return this.#runJob({ ...request, signal });
    });
    this.#accepted.set(stop, result);
    try {
      return await result;
    } finally {
      this.#accepted.delete(stop);
    }
  }

  /** Takes no more runs and waits for those that it has. At `deadline` it aborts them, and then returns false. */
  async drain(deadline: AbortSignal): Promise<boolean> {
    this.#draining = true;
    const ended = Promise.allSettled(this.#accepted.values());
    await untilAborted(ended, deadline).catch(() => {});
    const unfinished = [...this.#accepted.keys()];
    for (const stop of unfinished) {
      stop.abort(new PhiError("unavailable", "The server shut down before the run ended."));
    }
    await ended;
    return unfinished.length === 0;
  }
}
