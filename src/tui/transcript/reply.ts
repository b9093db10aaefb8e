import { Markdown, type MarkdownTheme } from "@earendil-works/pi-tui";
import { clean, type Lines, wrap } from "../layout.ts";
import { blue, bold, cyan, dim, italic, plain, strikethrough, underline } from "../style.ts";
import { Block } from "./block.ts";
import { highlight } from "./highlight.ts";

const INDENT = "  ";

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
export class Reply extends Block {
  // A dollar sign here is a price or a shell variable far more often than the start of a formula.
  readonly #markdown = new Markdown("", 0, 0, THEME, undefined, { renderLatex: false });
  #text = "";

  append(text: string): void {
    this.#text += text;
    this.changed();
  }

  protected draw(width: number): Lines {
    const text = clean(this.#text).trimEnd();
    this.#markdown.setText(text);
    try {
      return this.#markdown.render(width - INDENT.length).map((line) => (INDENT + line).trimEnd());
    } catch {
      // The parser runs out of stack on absurd nesting.
      return wrap(text, width, { first: INDENT });
    }
  }
}
