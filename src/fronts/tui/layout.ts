import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { oneLine, printable } from "../../util/text.ts";

const MAX_LABEL_LENGTH = 300;

export type Lines = readonly string[];

/** Foreign text as the screen may hold it. A tab would move the cursor by an amount that nobody has measured. */
export function clean(text: string): string {
  return printable(text).replaceAll("\t", "    ");
}

/** Foreign text on one line. */
export function label(text: string): string {
  return printable(oneLine(text, MAX_LABEL_LENGTH));
}

/** For text that a person must judge: what `clean` would drop, or a terminal would not show, is spelled out. */
export function revealed(text: string): string {
  return clean(text.replace(/[^\P{Cc}\t\n]|\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`));
}

export function fit(line: string, width: number): string {
  return visibleWidth(line) > width ? truncateToWidth(line, width, "…") : line;
}

/** Wraps text after a prefix. Later lines get `hanging`, which must be as wide; blanks by default. */
export function wrap(text: string, width: number, prefixes: { first?: string; hanging?: string } = {}): string[] {
  const { first = "", hanging = " ".repeat(visibleWidth(first)) } = prefixes;
  const lines = wrapTextWithAnsi(text, Math.max(width - visibleWidth(first), 2));
  return lines.map((line, index) => (index === 0 ? first : hanging) + line);
}

/** One text at each edge. The left one gives way. */
export function spread(left: string, right: string, width: number): string {
  const start = fit(left, Math.max(width - visibleWidth(right) - 2, 0));
  return start + " ".repeat(Math.max(width - visibleWidth(start) - visibleWidth(right), 0)) + right;
}
