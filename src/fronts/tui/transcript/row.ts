import { visibleWidth } from "@earendil-works/pi-tui";
import { textOf } from "../../../core/messages.ts";
import { displayDetails, type ToolResult } from "../../../core/tool.ts";
import { plural } from "../../../util/text.ts";
import { clean, fit, label, type Lines, wrap } from "../layout.ts";
import { bold, cyan, dim, green, red } from "../style.ts";
import { Block } from "./block.ts";
import { diffCounts, drawDiff, readDiff } from "./diff.ts";

const GUTTER = dim("  │ ");
const MAX_PROGRESS_LENGTH = 64 * 1024;
const MAX_GIST_LENGTH = 24;
const PREVIEW_LINES = 4;
const DIFF_PREVIEW_LINES = 20;
const MARKS = { running: cyan("●"), done: green("✓"), failed: red("✗") };

/** A tool call or the like: one line, with a body that opens and closes. */
export class Row extends Block {
  readonly name: string;
  detail: string;
  /** The person's own choice, which wins over the result's. */
  #toggled?: boolean;
  #progress = "";
  #result?: ToolResult;

  constructor(name: string, detail: string, toggled?: boolean) {
    super();
    this.name = name;
    this.detail = detail;
    this.#toggled = toggled;
  }

  get isOpen(): boolean {
    return this.#toggled ?? displayDetails(this.#result ?? {}).expanded === true;
  }

  get state(): keyof typeof MARKS {
    if (!this.#result) return "running";
    return this.#result.isError || displayDetails(this.#result).exitCode ? "failed" : "done";
  }

  setOpen(open: boolean): void {
    this.#toggled = open;
    this.changed();
  }

  append(progress: string): void {
    this.#progress = (this.#progress + progress).slice(-MAX_PROGRESS_LENGTH);
    this.changed();
  }

  /** `keepProgress` is for steps that the result does not repeat. With no result, the progress stands for it. */
  finish(result?: ToolResult, keepProgress: boolean = !result): void {
    this.#result = result ?? { content: [] };
    if (!keepProgress) this.#progress = "";
    this.detail = displayDetails(this.#result).label ?? this.detail;
    this.changed();
  }

  protected draw(width: number): Lines {
    const { diff, output, exitCode } = displayDetails(this.#result ?? {});
    const inner = width - visibleWidth(GUTTER);
    const previewed = this.#toggled === undefined;
    const changes = readDiff(clean(diff ?? ""));
    if (changes.length > 0) {
      const shown = this.isOpen ? changes : changes.slice(0, previewed ? DIFF_PREVIEW_LINES : 0);
      const rest = shown.length > 0 ? hidden(changes.length - shown.length) : [];
      return this.#assemble(diffCounts(changes), [...drawDiff(shown, inner), ...rest], width);
    }

    const written = output ?? (this.#result ? textOf(this.#result, "\n") : "");
    const text = clean(this.#progress + written.replace(/^\[Exit code \d+\]$/m, "")).trimEnd();
    const lines = text ? text.split("\n") : [];
    const outcome = exitCode ? red(`exit ${exitCode}`) : this.state === "done" && !this.isOpen ? gist(lines) : "";
    if (this.isOpen) return this.#assemble(outcome, text ? wrap(text, inner) : [], width);
    if (!previewed || this.state === "done") return this.#assemble(outcome, [], width);

    const tail = lines.slice(-PREVIEW_LINES);
    // A reason is worth reading whole, where output only has to show that something is happening.
    const preview = lines.length === 1 ? wrap(fit(text, inner * PREVIEW_LINES), inner) : tail;
    return this.#assemble(outcome, [...hidden(lines.length - tail.length), ...preview.map(dim)], width);
  }

  #assemble(outcome: string, body: Lines, width: number): Lines {
    const start = `${MARKS[this.state]} ${bold(label(this.name))} `;
    const end = outcome && ` ${dim("·")} ${outcome}`;
    const head = this.isOpen
      ? wrap(clean(this.detail) + end, width, { first: start })
      : [fit((start + label(this.detail)).trimEnd(), width - visibleWidth(end)) + end];
    return [...head, ...body.map((line) => GUTTER + line)];
  }
}

/** A short result itself, else its size, without the notes in brackets that tools add for the model. */
function gist(lines: Lines): string {
  const content = lines.filter((line) => !/^\[\w.*\]$/.test(line));
  const [only = "", ...others] = content.length > 0 ? content : lines;
  if (others.length === 0 && only.length <= MAX_GIST_LENGTH) return only && dim(label(only));
  return dim(plural(others.length + 1, "line"));
}

function hidden(count: number): string[] {
  return count > 0 ? [dim(`… ${plural(count, "more line")} (ctrl+o)`)] : [];
}
