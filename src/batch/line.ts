import { untilAborted } from "../core/async.ts";
import type { RunContext } from "../core/hooks.ts";

interface Waiter {
  rank: number;
  admit(): void;
}

/** Callers wait here, lowest rank first, until there is room. */
export class Line {
  readonly #hasRoom: () => boolean;
  readonly #waiters: Waiter[] = [];

  constructor(hasRoom: () => boolean) {
    this.#hasRoom = hasRoom;
  }

  /** `enter` is called in the same tick in which room is found, so it takes that room before another can. */
  async join(enter: () => void, { rank, signal }: { rank: number; signal: AbortSignal }): Promise<void> {
    const { promise: admitted, resolve } = Promise.withResolvers<void>();
    let entered = false;
    const admit = (): void => {
      if (signal.aborted) return;
      enter();
      entered = true;
      resolve();
    };
    this.#waiters.splice(this.#waiters.findLastIndex((other) => other.rank <= rank) + 1, 0, { rank, admit });
    this.advance();
    await untilAborted(admitted, signal).catch((error: unknown) => {
      // One that is in has to go on, so that it gives its room back.
      if (!entered) throw error;
    });
  }

  /** To be called whenever there may be more room. */
  advance(): void {
    while (this.#waiters.length > 0 && this.#hasRoom()) this.#waiters.shift()?.admit();
  }
}

/** Waiting for other tasks does not use up a task's own time. */
export async function offTheClock<T>(run: RunContext, wait: Promise<T>): Promise<T> {
  using _paused = run.pauseClock();
  return await wait;
}
