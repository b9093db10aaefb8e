import { ProviderError } from "../core/errors.ts";
import { formatDuration } from "../core/text.ts";

const LONGEST_TICK_MS = 5000;

export interface WatchedStream {
  open: boolean;
  /** To be set to 0 at each sign of life. */
  silentTicks: number;
  /** The waits for a slow reader that are under way, which are not the provider's silence. */
  excuses: number;
  fail: (reason: unknown) => void;
}

/**
 * Fails a run's open streams when it is interrupted, and any that is silent for too long. One timer counts ticks for
 * all of them, so that a call or a delta costs next to nothing.
 */
export class StreamWatch implements Disposable {
  readonly #signal: AbortSignal;
  readonly #limitMs: number;
  readonly #open: WatchedStream[] = [];
  readonly #failAll = (): void => [...this.#open].forEach((stream) => stream.fail(this.#signal.reason));
  #timer?: Timer;

  constructor(signal: AbortSignal, limitMs: number = 300_000) {
    this.#signal = signal;
    this.#limitMs = limitMs;
    signal.addEventListener("abort", this.#failAll);
  }

  add(stream: WatchedStream): void {
    this.#open.push(stream);
    this.#timer ??= setInterval(this.#tick, Math.min(this.#limitMs / 10, LONGEST_TICK_MS));
    if (this.#signal.aborted) stream.fail(this.#signal.reason);
  }

  close(stream: WatchedStream): void {
    if (!stream.open) return;
    stream.open = false;
    if (this.#open.at(-1) === stream) this.#open.pop();
    else this.#open.splice(this.#open.indexOf(stream), 1);
  }

  [Symbol.dispose](): void {
    this.#signal.removeEventListener("abort", this.#failAll);
    if (this.#open.length === 0) this.#rest();
  }

  readonly #tick = (): void => {
    if (this.#open.length === 0) this.#rest();
    const allowed = Math.max(10, Math.ceil(this.#limitMs / LONGEST_TICK_MS));
    for (const stream of [...this.#open]) {
      if (stream.excuses > 0 || ++stream.silentTicks <= allowed) continue;
      stream.fail(new ProviderError("broken_stream", `The model was silent for ${formatDuration(this.#limitMs)}.`));
    }
  };

  #rest(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
