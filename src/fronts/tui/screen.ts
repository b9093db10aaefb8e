import { setCapabilities } from "@earendil-works/pi-tui";
import type { Notice } from "../../core/events.ts";
import { untilAborted } from "../../util/async.ts";
import type { Env } from "../../util/types.ts";
import { Composer } from "./composer.ts";
import { Dialog, type Menu } from "./dialog.ts";
import { fit, type Lines } from "./layout.ts";
import { MainScreen, type Outline } from "./main-screen.ts";
import type { Block } from "./transcript/block.ts";
import { noticeBlock } from "./transcript/notes.ts";
import { Transcript } from "./transcript/transcript.ts";

/** Longer than a terminal takes to answer a query, or to report that the last key was released. */
const DRAIN_MS = 30;
const ABRUPT_ENDS = ["uncaughtException", "unhandledRejection", "exit"];

/** The parts around the editor, and what keys mean there. */
export interface Surroundings {
  above(width: number): Lines;
  below(width: number): Lines;
  /** True if the key was used up. */
  onKey(data: string): boolean;
}

/** The terminal: the transcript in its scrollback, and below that the editor or a dialog. */
export class Screen implements AsyncDisposable {
  readonly transcript = new Transcript();
  readonly composer: Composer;
  readonly #tui: MainScreen;
  readonly #surroundings: Surroundings;
  /** The first is shown, and the others wait. */
  readonly #dialogs: Pick<Dialog<unknown>, "render" | "handleInput">[] = [];
  #stopped = true;

  constructor(env: Env, surroundings: Surroundings) {
    // A link then shows where it leads, and the library runs no tmux command to find out what it may draw.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    this.#surroundings = surroundings;
    this.#tui = new MainScreen(!env.NO_COLOR);
    this.composer = new Composer(this.#tui);
    this.composer.focused = true;
    const root = {
      render: (width: number) => this.#render(width),
      handleInput: (data: string) => this.#handleInput(data),
      invalidate(): void {},
    };
    this.#tui.addChild(root);
    this.#tui.setFocus(root);
  }

  start(): void {
    this.#stopped = false;
    // First in line, so that the reason for a crash is printed below the transcript and not over the editor.
    for (const event of ABRUPT_ENDS) process.prependListener(event, this.stop);
    this.#tui.start();
    this.#tui.renderNow();
  }

  /** Leaves the transcript on the screen, and the terminal as it was found. */
  readonly stop = (): void => {
    if (this.#stopped) return;
    this.#stopped = true;
    for (const event of ABRUPT_ENDS) process.off(event, this.stop);
    try {
      this.#tui.renderNow();
    } finally {
      this.#tui.stop();
    }
  };

  /** As Ctrl+Z would in a terminal that is not in raw mode. */
  suspend(): void {
    this.stop();
    // The process stops within this call, and returns from it once it is in the foreground again.
    process.kill(0, "SIGTSTP");
    this.#tui.resume();
    this.start();
  }

  redraw(): void {
    this.#tui.requestRender();
  }

  show(block: Block): void {
    this.transcript.add(block);
    this.redraw();
  }

  notice(level: Notice["level"], message: string): void {
    this.show(noticeBlock({ level, message }));
  }

  /** Gives nothing if the person dismisses the dialog, or `signal` fires. */
  async ask<Value>(menu: Menu<Value>, signal: AbortSignal = new AbortController().signal): Promise<Value | undefined> {
    const { promise, resolve } = Promise.withResolvers<Value | undefined>();
    const dialog = new Dialog(menu, () => this.#tui.terminal.rows, resolve);
    this.#dialogs.push(dialog);
    this.redraw();
    const value = await untilAborted(promise, signal).catch(() => undefined);
    this.#dialogs.splice(this.#dialogs.indexOf(dialog), 1);
    this.redraw();
    return value;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // What the terminal is still sending would otherwise be typed into the shell.
    await this.#tui.terminal.drainInput(10 * DRAIN_MS, DRAIN_MS);
    this.stop();
  }

  #handleInput(data: string): void {
    const [dialog] = this.#dialogs;
    if (dialog) dialog.handleInput(data);
    else if (!this.#surroundings.onKey(data)) this.composer.handleInput(data);
  }

  #render(width: number): Lines {
    const outline: Outline = new Map();
    this.#tui.outline = outline;
    const lines = this.transcript.render(width, outline);
    outline.set(this, { start: lines.length, live: true });
    // On its way out the library writes a space where the cursor is, which must not be over text.
    if (this.#stopped) return lines.length > 0 ? [...lines, ""] : [];
    const dock = this.#dialogs[0]?.render(width) ?? [
      ...this.#surroundings.above(width),
      ...this.composer.render(width),
      ...(this.composer.isShowingAutocomplete() ? [] : this.#surroundings.below(width)),
    ];
    return lines.concat("", ...dock.map((line) => fit(line, width)));
  }
}
