import { untilAborted } from "../core/async.ts";
import type { Awaitable } from "../core/types.ts";

/** Ends waits when a signal fires. A turn has several, and a listener on the signal for each would be slow. */
export class Waits implements Disposable {
  readonly #signal: AbortSignal;
  readonly #waiting = new Set<(reason: unknown) => void>();
  readonly #endAll = (): void => this.#waiting.forEach((end) => end(this.#signal.reason));

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", this.#endAll);
  }

  /** As `untilAborted`, but a value that is already there is given at once. */
  race<Value>(work: Awaitable<Value>): Awaitable<Value> {
    return work instanceof Promise ? this.#raced(work) : work;
  }

  #raced<Value>(work: Promise<Value>): Promise<Value> {
    if (this.#signal.aborted) return untilAborted(work, this.#signal);
    return new Promise((resolve, reject) => {
      void work.then(resolve, reject).then(() => this.#waiting.delete(reject));
      this.#waiting.add(reject);
    });
  }

  /** A signal that follows another is kept in memory for as long as it has a listener. */
  [Symbol.dispose](): void {
    this.#signal.removeEventListener("abort", this.#endAll);
  }
}
