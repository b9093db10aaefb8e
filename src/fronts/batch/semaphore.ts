import type { RunContext } from "../../core/hooks.ts";
import { untilAborted } from "../../util/async.ts";

interface Waiter {
  rank: number;
  grant(): void;
}

/** Callers wait here, lowest rank first, until there is room. */
export class PrioritySemaphore {
  readonly #hasRoom: () => boolean;
  readonly #waiters: Waiter[] = [];

  constructor(hasRoom: () => boolean) {
    this.#hasRoom = hasRoom;
  }

  /** `enter` is called in the same tick in which room is found, so it takes that room before another can. */
  async acquire(enter: () => void, { rank, signal }: { rank: number; signal: AbortSignal }): Promise<void> {
    const { promise: granted, resolve } = Promise.withResolvers<void>();
    let entered = false;
    const grant = (): void => {
      if (signal.aborted) return;
      enter();
      entered = true;
      resolve();
    };
    this.#waiters.splice(this.#waiters.findLastIndex((other) => other.rank <= rank) + 1, 0, { rank, grant });
    this.wake();
    await untilAborted(granted, signal).catch((error: unknown) => {
      // A caller that has entered must go on, or it would never release its share.
      if (!entered) throw error;
    });
  }

  /** To be called whenever there may be more room. */
  wake(): void {
    while (this.#waiters.length > 0 && this.#hasRoom()) this.#waiters.shift()?.grant();
  }
}

/** Waiting for other tasks does not use up a task's own time. */
export async function withClockPaused<T>(run: RunContext, wait: Promise<T>): Promise<T> {
  using _paused = run.pauseClock();
  return await wait;
}
