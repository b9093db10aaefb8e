import { LONGEST_TIMER_MS } from "./async.ts";

/** A timer that can be paused, such as while a person is being asked. Pauses may overlap. */
export class Deadline {
  #onExpiry?: () => void;
  #timer?: Timer;
  #remainingMs = Infinity;
  #runningSince = 0;
  #pauses = 0;

  get paused(): boolean {
    return this.#pauses > 0;
  }

  get remainingMs(): number {
    return this.#remainingMs - (this.paused ? 0 : performance.now() - this.#runningSince);
  }

  /** Replaces any earlier deadline. */
  set(ms: number, onExpiry?: () => void): void {
    clearTimeout(this.#timer);
    this.#remainingMs = ms;
    this.#runningSince = performance.now();
    this.#onExpiry = onExpiry;
    if (onExpiry && !this.paused && ms <= LONGEST_TIMER_MS) this.#timer = setTimeout(onExpiry, Math.max(ms, 0));
  }

  clear(): void {
    this.set(Infinity);
  }

  pause(): Disposable {
    this.#remainingMs = this.remainingMs;
    this.#pauses++;
    clearTimeout(this.#timer);
    return { [Symbol.dispose]: () => void (--this.#pauses === 0 && this.set(this.#remainingMs, this.#onExpiry)) };
  }
}
