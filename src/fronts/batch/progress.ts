import type { JobResult } from "../../job/result.ts";
import { isLive } from "../../render/colors.ts";
import type { TextSink } from "../../render/sink.ts";
import { formatCost, formatDuration } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";
import { totalCost } from "./summary.ts";

const BAR_WIDTH = 20;
const FRAME_MS = 100;
const LOG_EVERY_MS = 10_000;
const CLEAR_LINE = "\r\x1b[2K";

/** How far this start has come: a bar on a terminal, and elsewhere a plain line now and then. */
export class Progress implements Disposable {
  readonly #sink: TextSink;
  readonly #live: boolean;
  readonly #total: number;
  readonly #started = performance.now();
  readonly #timer: Timer;
  #done = 0;
  #failed = 0;
  #cost: number | null = 0;
  #lastResultMs = 0;

  constructor(total: number, sink: TextSink, env: Env) {
    this.#total = total;
    this.#sink = sink;
    this.#live = isLive(sink, env) && !env.CI;
    this.#timer = this.#live ? setInterval(() => this.#draw(), FRAME_MS) : setInterval(() => this.#log(), LOG_EVERY_MS);
  }

  add({ exitCode, cost }: JobResult): void {
    if (exitCode === 0) this.#done++;
    else this.#failed++;
    this.#cost = totalCost([{ cost }, { cost: this.#cost }]);
    this.#lastResultMs = performance.now() - this.#started;
  }

  /** Makes way for a line of text. The next frame draws the bar again, below it. */
  clear(): void {
    if (this.#live) this.#sink.write(CLEAR_LINE);
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    if (this.#live) this.clear();
    else this.#log();
  }

  #figures(): string {
    const finished = this.#done + this.#failed;
    const cost = this.#cost === null ? "cost unknown" : formatCost(this.#cost);
    const counts = `${finished}/${this.#total}: ${this.#done} done, ${this.#failed} failed, ${cost}`;
    if (finished === 0 || finished === this.#total) return counts;
    const leftMs = (this.#lastResultMs / finished) * this.#total - (performance.now() - this.#started);
    return `${counts}, about ${formatDuration(Math.max(Math.ceil(leftMs / 1000), 1) * 1000)} left`;
  }

  #log(): void {
    this.#sink.write(`${this.#figures()}\n`);
  }

  #draw(): void {
    const filled = Math.floor((BAR_WIDTH * (this.#done + this.#failed)) / this.#total);
    const line = `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${this.#figures()}`;
    this.#sink.write(CLEAR_LINE + line.slice(0, (this.#sink.columns || 80) - 1));
  }
}
