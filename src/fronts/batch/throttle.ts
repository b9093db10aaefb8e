import { ProviderError } from "../../core/errors.ts";
import type { Hooks } from "../../core/hooks.ts";
import type { Reply } from "../../core/provider.ts";
import { PrioritySemaphore, withClockPaused } from "./semaphore.ts";

const DEFAULT_PAUSE_MS = 1000;
/** A task that was told to wait for longer does so by itself. */
const MAX_PAUSE_MS = 60_000;
/** By how much the window widens when a whole window of calls has succeeded, beside one more call. */
const GROWTH = 0.1;

/** The calls to one backend. A 429 pauses them all and halves how many go at once; successes widen that again. */
class Backend {
  readonly semaphore = new PrioritySemaphore(() => !this.#pause && this.#open < Math.floor(this.#window));
  #window = Infinity;
  #open = 0;
  /** Counts the slow-downs. Calls that were sent before the last one say nothing about the present window. */
  #round = 0;
  #pause?: Timer;
  #pausedUntil = 0;

  readonly enter = (): void => void this.#open++;

  async send(call: () => Promise<Reply>): Promise<Reply> {
    const round = this.#round;
    try {
      const reply = await call();
      const wasNeeded = this.#open * 2 >= this.#window;
      if (round === this.#round && wasNeeded) this.#window += GROWTH + 1 / this.#window;
      return reply;
    } catch (error) {
      if (error instanceof ProviderError && error.kind === "rate_limit") this.#slowDown(round, error.retryAfterMs);
      throw error;
    } finally {
      this.#open--;
      this.semaphore.wake();
    }
  }

  #slowDown(round: number, retryAfterMs: number = DEFAULT_PAUSE_MS): void {
    if (round === this.#round) {
      this.#round++;
      this.#window = Math.max(Math.min(this.#window, this.#open) / 2, 1);
    }
    this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + Math.min(retryAfterMs, MAX_PAUSE_MS));
    clearTimeout(this.#pause);
    this.#pause = setTimeout(
      () => {
        this.#pause = undefined;
        this.semaphore.wake();
      },
      Math.max(this.#pausedUntil - performance.now(), 0),
    );
  }
}

/** Slows all tasks on a backend together when it answers 429. */
export class Throttle {
  readonly #backends = new Map<string, Backend>();

  /** For one task. A lower `rank` is served first. */
  hooks(rank: number): Hooks {
    return {
      subAgents: true,
      aroundAttempt: async ({ request, send }, run) => {
        const { provider, baseUrl } = request.model;
        const backend = this.#backends.getOrInsertComputed(`${provider} ${baseUrl}`, () => new Backend());
        await withClockPaused(run, backend.semaphore.acquire(backend.enter, { rank, signal: run.signal }));
        return backend.send(send);
      },
    };
  }
}
