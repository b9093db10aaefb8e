import { untilAborted } from "../core/async.ts";
import type { Awaitable } from "../core/types.ts";

/** Ends waits when a signal fires. A turn has several, and a listener on the signal for each would be slow. */
export class Waits {
  readonly #signal: AbortSignal;
  readonly #waiting = new Set<(reason: unknown) => void>();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#waiting.forEach((end) => end(signal.reason)), { once: true });
  }

  /** As `untilAborted`, but a value that is already there is given at once. */
  race<Value>(work: Awaitable<Value>): Awaitable<Value> {
    if (!(work instanceof Promise)) return work;
    if (this.#signal.aborted) return untilAborted(work, this.#signal);
    return new Promise((resolve, reject) => {
      void work.then(resolve, reject).then(() => this.#waiting.delete(reject));
      this.#waiting.add(reject);
    });
  }
}
