import { ProviderError } from "../core/errors.ts";
import { formatDuration } from "../core/text.ts";

const LONGEST_TICK_MS = 5000;

export class WatchedStream {
  readonly fail: (reason: unknown) => void;
  closed = false;
  #silentTicks = 0;
  #excuses = 0;

  constructor(fail: (reason: unknown) => void) {
    this.fail = fail;
  }

  touch(): void {
    this.#silentTicks = 0;
  }

  /** Time spent waiting for a slow reader is not the provider's silence. */
  async excuse(backlog: Promise<void>): Promise<void> {
    this.#excuses++;
    await backlog;
    this.#excuses--;
  }

  /** Gives the number of ticks that it has now been silent for. */
  tick(): number {
    return this.#excuses > 0 ? 0 : ++this.#silentTicks;
  }
}

/**
 * Fails a run's open streams when it is interrupted, and any that is silent for too long. One timer counts ticks for
 * all of them, so that a call or a delta costs next to nothing.
 */
export class StreamWatch implements Disposable {
  readonly #signal: AbortSignal;
  readonly #limitMs: number;
  readonly #tickMs: number;
  readonly #open: WatchedStream[] = [];
  readonly #failAll = (): void => [...this.#open].forEach((stream) => stream.fail(this.#signal.reason));
  #timer?: Timer;
  #disposed = false;

  constructor(signal: AbortSignal, limitMs: number = 300_000) {
    this.#signal = signal;
    this.#limitMs = limitMs;
    this.#tickMs = Math.min(limitMs / 10, LONGEST_TICK_MS);
    signal.addEventListener("abort", this.#failAll);
  }

  open(fail: (reason: unknown) => void): WatchedStream {
    const stream = new WatchedStream(fail);
    this.#open.push(stream);
    this.#timer ??= setInterval(this.#tick, this.#tickMs);
    return stream;
  }

  close(stream: WatchedStream): void {
    if (stream.closed) return;
    stream.closed = true;
    if (this.#open.at(-1) === stream) this.#open.pop();
    else this.#open.splice(this.#open.indexOf(stream), 1);
    // A call that nobody awaited can outlast the run.
    if (this.#disposed) this.#restIfIdle();
  }

  [Symbol.dispose](): void {
    this.#disposed = true;
    this.#signal.removeEventListener("abort", this.#failAll);
    this.#restIfIdle();
  }

  readonly #tick = (): void => {
    this.#restIfIdle();
    for (const stream of this.#open.filter((open) => (open.tick() - 1) * this.#tickMs >= this.#limitMs)) {
      stream.fail(new ProviderError("broken_stream", `The model was silent for ${formatDuration(this.#limitMs)}.`));
    }
  };

  #restIfIdle(): void {
    if (this.#open.length > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
