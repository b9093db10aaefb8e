import { ProcessTerminal, TuiMainScreen, visibleWidth } from "@earendil-works/pi-tui";
import type { Lines } from "./layout.ts";
import { withoutColors } from "./style.ts";

/** How the library begins to draw afresh: it clears the screen and the scrollback. */
const CLEAR_ALL = "\x1b[2J\x1b[H\x1b[3J";

/** Where each part of a frame starts, in order. A part that is `live` is still changing. */
export type Outline = Map<object, { start: number; live: boolean }>;

class FilteredTerminal extends ProcessTerminal {
  /** While this is present, output is collected in it and not written. */
  held?: string[];
  readonly #hasColors: boolean;

  constructor(hasColors: boolean) {
    super();
    this.#hasColors = hasColors;
  }

  override write(data: string): void {
    if (this.held) this.held.push(data);
    else super.write(this.#hasColors ? data : withoutColors(data));
  }
}

/** The rows that lines take once the terminal has wrapped them to a new width. */
function rowsOf(lines: Lines, width: number): number {
  return lines.reduce((sum, line) => sum + Math.max(Math.ceil(visibleWidth(line) / width), 1), 0);
}

/**
 * The library answers a resize by clearing the scrollback, with all that was there before phi. This screen draws again
 * only the parts that are wholly in view, and leaves the earlier ones to the terminal, like any program's output.
 */
export class MainScreen extends TuiMainScreen {
  /** Of the last frame. Whoever renders one sets it. */
  outline: Outline = new Map();
  readonly #terminal: FilteredTerminal;
  #resumed = false;
  #size = "";

  constructor(hasColors: boolean) {
    const terminal = new FilteredTerminal(hasColors);
    super(terminal);
    this.#terminal = terminal;
  }

  /** Other programs have written below the last frame, so the next one goes on from there. */
  resume(): void {
    this.#resumed = true;
  }

  protected override doRender(): void {
    const { columns, rows } = this.#terminal;
    const resumed = this.#resumed;
    if (!resumed && this.#size === `${columns}x${rows}`) return super.doRender();
    const old = this.captureRenderState();
    this.#size = `${columns}x${rows}`;
    this.#resumed = false;
    if (old.previousLines.length === 0) return super.doRender();

    const isInView = (start: number): boolean =>
      !resumed && start >= old.previousViewportTop && rowsOf(old.previousLines.slice(start), columns) <= rows;
    const parts = [...this.outline];
    const [first, { start: oldStart = 0 } = {}] = parts.find(([, { start, live }]) => live || isInView(start)) ?? [];
    const up = resumed
      ? 0
      : rowsOf(old.previousLines.slice(Math.max(oldStart, old.previousViewportTop), old.hardwareCursorRow), columns);

    // A width that no terminal has makes the library draw the whole frame.
    this.restoreRenderState({ ...old, previousWidth: -1 });
    const held: string[] = (this.#terminal.held = []);
    try {
      super.doRender();
    } finally {
      this.#terminal.held = undefined;
    }
    const [opening = "", frame = ""] = held.join("").split(CLEAR_ALL);
    const start =
      (first && this.outline.get(first)?.start) ?? Math.min(oldStart, [...this.outline.values()].at(-1)?.start ?? 0);
    const erase = `\r${up > 0 ? `\x1b[${up}A` : ""}\x1b[J`;
    this.#terminal.write(opening + erase + frame.split("\r\n").slice(start).join("\r\n"));

    const drawn = this.captureRenderState();
    this.restoreRenderState({ ...drawn, previousViewportTop: Math.max(drawn.previousViewportTop, start) });
  }
}
