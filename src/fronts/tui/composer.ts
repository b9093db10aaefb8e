import { Editor, type TUI } from "@earendil-works/pi-tui";
import { sleep } from "../../util/async.ts";
import { clean, fit, type Lines } from "./layout.ts";
import { cyan, dim, LIST_THEME, magenta } from "./style.ts";

const PADDING = 2;
const TYPING_PAUSE_MS = 1000;

/** The editor, with a prompt mark and a hint while it is empty. */
export class Composer extends Editor {
  placeholder = "";
  #lastKeyAt = -Infinity;

  constructor(tui: TUI) {
    super(tui, { borderColor: dim, selectList: LIST_THEME }, { paddingX: PADDING, autocompleteMaxVisible: 8 });
  }

  /** Empties the editor, and gives what it held with its pastes in place. */
  take(): string {
    const text = this.getExpandedText().trim();
    this.setText("");
    return text;
  }

  /** Puts text before whatever the person has typed. */
  prefix(text: string): void {
    this.setText(clean(text) + this.take());
    this.tui.requestRender();
  }

  /** A dialog that opened in mid-sentence would take the next key for an answer. */
  async untilPause(signal: AbortSignal): Promise<void> {
    const remaining = (): number => this.#lastKeyAt + TYPING_PAUSE_MS - performance.now();
    while (this.getText() && remaining() > 0) await sleep(remaining(), signal);
  }

  override handleInput(data: string): void {
    this.#lastKeyAt = performance.now();
    super.handleInput(data);
  }

  override render(width: number): string[] {
    const text = this.getText();
    const isShell = text.startsWith("!");
    this.borderColor = isShell ? magenta : dim;
    const [top = "", first = "", ...rest]: Lines = super.render(width);
    const line = text ? first.slice(PADDING) : first.trim() + dim(this.placeholder);
    return [top, fit((isShell ? magenta : cyan)("› ") + line, width), ...rest];
  }
}
