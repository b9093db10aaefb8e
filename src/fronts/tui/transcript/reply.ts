import { Markdown, type MarkdownTheme } from "@earendil-works/pi-tui";
import { clean, type Lines, wrap } from "../layout.ts";
import { blue, bold, cyan, dim, italic, plain, strikethrough, underline } from "../style.ts";
import { Block } from "./block.ts";
import { highlight } from "./highlight.ts";

const INDENT = "  ";
const MAX_MARKDOWN_LENGTH = 200_000;
/** In one paragraph. The parser's time grows with the square of their number. */
const MAX_MARKS = 2000;

const THEME: MarkdownTheme = {
  ...{ bold, italic, strikethrough, underline },
  heading: plain,
  link: blue,
  linkUrl: dim,
  code: cyan,
  codeBlock: plain,
  codeBlockBorder: dim,
  highlightCode: highlight,
  codeBlockIndent: "",
  quote: plain,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
};

/** The model's words, as Markdown. */
export class ReplyBlockView extends Block {
  // A dollar sign here is a price or a shell variable far more often than the start of a formula.
  readonly #markdown = new Markdown("", 0, 0, THEME, undefined, { renderLatex: false });
  #text = "";

  append(text: string): void {
    this.#text += text;
    this.changed();
  }

  protected draw(width: number): Lines {
    const text = clean(this.#text).trimEnd();
    const tooMuch = text.length > MAX_MARKDOWN_LENGTH || text.split("\n\n").some(hasTooManyMarks);
    if (tooMuch) return wrap(text, width, { first: INDENT });
    this.#markdown.setText(text);
    return this.#markdown.render(width - INDENT.length).map((line) => (INDENT + line).trimEnd());
  }
}

function hasTooManyMarks(paragraph: string): boolean {
  return paragraph.length > MAX_MARKS && paragraph.split(/[*_~[>]|[-+] |\d[.)] /, MAX_MARKS + 1).length > MAX_MARKS;
}
