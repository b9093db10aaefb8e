import { oneLine, printable } from "../util/text.ts";
import type { Paint } from "./colors.ts";
import { inert } from "./escape.ts";
import { send, type TextSink } from "./sink.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 80;
const CLEAR_LINE = "\r\x1b[2K";
/** In a log, work that takes this long gets a line before it ends. */
const SLOW_MS = 10_000;

/** Lines, streamed text and one status: a spinner on a terminal, a late plain line in a log. */
export class ProgressDisplay {
  readonly #sink: TextSink;
  readonly #paint: Paint;
  readonly #live: boolean;
  #midLine = false;
  #spinning = false;
  #timer?: Timer;

  constructor(sink: TextSink, paint: Paint, live: boolean) {
    this.#sink = sink;
    this.#paint = paint;
    this.#live = live;
  }

  /** The caller has made the text inert. */
  line(text: string): Promise<void> | undefined {
    const start = this.#midLine ? "\n" : "";
    this.#midLine = false;
    return this.#write(`${start}${text}\n`);
  }

  stream(text: string): Promise<void> | undefined {
    this.#midLine = text ? !text.endsWith("\n") : this.#midLine;
    return this.#write(text);
  }

  endLine(): void {
    if (this.#midLine) void this.stream("\n");
  }

  /** Says what is being waited for, until the next status. */
  status(label: string | undefined): void {
    clearTimeout(this.#timer);
    if (this.#spinning) void this.#write("");
    if (label === undefined) return;
    const started = performance.now();
    this.#timer = this.#live
      ? setInterval(() => this.#spin(label, performance.now() - started), FRAME_MS)
      : setTimeout(() => void this.line(inert(`… ${oneLine(label, 200)}`)), SLOW_MS);
    this.#timer.unref();
  }

  #spin(label: string, elapsedMs: number): void {
    // The spinner would erase a line that is still being streamed.
    if (this.#midLine) return;
    const frame = FRAMES[Math.floor(elapsedMs / FRAME_MS) % FRAMES.length];
    const text = `${frame} ${Math.floor(elapsedMs / 1000)}s ${printable(oneLine(label, 200))}`;
    void this.#write(this.#paint("dim", Bun.sliceAnsi(text, 0, (this.#sink.columns || 80) - 1)));
    this.#spinning = true;
  }

  #write(text: string): Promise<void> | undefined {
    const clear = this.#spinning ? CLEAR_LINE : "";
    this.#spinning = false;
    return send(this.#sink, clear + text);
  }
}
