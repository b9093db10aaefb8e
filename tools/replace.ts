import { isUtf8 } from "node:buffer";
import { distance } from "fastest-levenshtein";
import { clip, decodeText } from "../src/util/text.ts";
import { countOf, numbered } from "./lines.ts";
import { spelledOut } from "./missing-file.ts";

const MAX_MATCHES = 100_000;
const MAX_LISTED_MATCHES = 10;
const MAX_SHOWN_LINES = 30;
const MAX_SHOWN_LENGTH = 300;
/** Bounds on the search for the nearest lines. */
const MAX_COMPARED_LINES = 50_000;
const MAX_COMPARED_LENGTH = 120;
const MIN_RESEMBLANCE = 0.5;
/** Odd spaces, zero-width characters and accents that are stored apart from their letter. */
const INVISIBLE = /(?! )[\p{Z}\p{Cf}\u0300-\u036f]/u;

export interface Replacement {
  /** Names the file in errors. */
  path: string;
  oldText: string;
  newText: string;
  all: boolean;
}

export interface Replaced {
  after: Buffer;
  count: number;
  /** Of the first match. */
  line: number;
}

/**
 * Matches on a copy whose line endings are all LF, and splices into the original. Texts are held one character to a
 * byte, so whatever lies outside a match survives as it is: a BOM, other line endings, bytes that are not UTF-8.
 */
export function replaceText(before: Buffer, { path, oldText, newText, all }: Replacement): Replaced {
  if (before.includes(0)) throw new Error(`${path} is binary, or UTF-16 with no BOM. Change it with a command.`);
  if (asBytes(newText) !== newText && !isUtf8(before)) {
    throw new Error(
      `${path} is not UTF-8, and new_text would mix encodings. Keep to ASCII, or convert the file with iconv.`,
    );
  }
  const original = before.toString("latin1");
  const content = withLf(original);
  const wanted = withLf(asBytes(oldText));
  const replacement = withLf(asBytes(newText));
  if (wanted === replacement) throw new Error("edit keeps line endings. To convert them, use a command.");

  // Without `all`, matches that overlap are ambiguous too.
  const starts = findAll(content, wanted, all ? wanted.length : 1);
  const lineAt = (index: number): number => countOf("\n", content.slice(0, index)) + 1;
  if (starts[0] === undefined) {
    throw new Error(
      `Nothing was changed: old_text was not found in ${path}. ${nearestLines(decodeText(before), oldText)}`,
    );
  }
  if (starts.length > 1 && !all) {
    const lines = starts.slice(0, MAX_LISTED_MATCHES).map(lineAt).join(", ");
    throw new Error(
      `old_text matches ${starts.length} places in ${path} (lines ${lines}${starts[MAX_LISTED_MATCHES] ? ", …" : ""}). ` +
        "Include a neighbouring line, or set replace_all.",
    );
  }

  const inOriginal = positionMapper(original);
  const withCrlf = replacement.replaceAll("\n", "\r\n");
  let after = "";
  let copied = 0;
  // New lines end as the matched line does, or as the one before it if it is the last and has no ending.
  const lastLineEnd = original.lastIndexOf("\n");
  let lineEnd = -1;
  for (const start of starts) {
    const from = inOriginal(start);
    if (lineEnd < from) lineEnd = from > lastLineEnd ? lastLineEnd : original.indexOf("\n", from);
    after += original.slice(copied, from) + (original[lineEnd - 1] === "\r" ? withCrlf : replacement);
    copied = inOriginal(start + wanted.length);
  }
  return {
    after: Buffer.from(after + original.slice(copied), "latin1"),
    count: starts.length,
    line: lineAt(starts[0]),
  };
}

function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

function findAll(text: string, part: string, step: number): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + step)) {
    if (starts.push(at) > MAX_MATCHES) {
      throw new Error(
        `old_text matches more than ${MAX_MATCHES} places. Make it longer, or use a command such as sed.`,
      );
    }
  }
  return starts;
}

/** Turns rising positions in `withLf(original)` into positions in `original`. */
function positionMapper(original: string): (position: number) => number {
  let dropped = 0;
  let nextCrlf = original.indexOf("\r\n");
  return (position) => {
    for (; nextCrlf >= 0 && nextCrlf < position + dropped; dropped++) nextCrlf = original.indexOf("\r\n", nextCrlf + 2);
    return position + dropped;
  };
}

/** Shows the place that most resembles `oldText`, so that the next attempt can copy from it. */
function nearestLines(content: string, oldText: string): string {
  if (content.includes("\r") && !content.includes("\n")) return "Its lines end in a lone CR, so change one at a time.";
  if (/^ *\d+ \| /.test(oldText)) return 'Leave out the line numbers that read adds, as in "   1 | ".';
  if (oldText.includes("\ufffd")) {
    return "It is not UTF-8, so choose old_text with none of the characters shown as \ufffd.";
  }
  const lines = content.split(/\r?\n/, MAX_COMPARED_LINES);
  const wanted = oldText.trim().split("\n", MAX_SHOWN_LINES).map(essence);
  const have = lines.map(essence);
  const anchor = wanted.reduce((longest, line) => (line.length > longest.length ? line : longest));
  const anchorIndex = wanted.indexOf(anchor);

  let best = { start: 0, score: MIN_RESEMBLANCE };
  for (const [index, line] of have.entries()) {
    const start = index - anchorIndex;
    const equalLines = wanted.filter((other, i) => other && i !== anchorIndex && other === have[start + i]).length;
    const score = equalLines + resemblance(line, anchor);
    if (score > best.score) best = { start, score };
  }
  const isNear = best.score > MIN_RESEMBLANCE;
  if (!isNear && lines.length > MAX_SHOWN_LINES) return "Nothing like it is there; read the file again.";
  const from = Math.max(best.start - 1, 0);
  const shown = lines.slice(from, isNear ? best.start + wanted.length + 1 : lines.findLastIndex(Boolean) + 1);
  const cut = (line: string): string => (line.length > MAX_SHOWN_LENGTH ? `${clip(line, MAX_SHOWN_LENGTH)}…` : line);
  const listing = shown.map((line, i) => numbered(from + i + 1, cut(line))).join("\n");
  if (!isNear) return `Nothing like it is there. The whole file is:\n${listing}`;
  const odd = shown.findIndex((line) => INVISIBLE.test(line));
  const spelled =
    odd < 0 ? "" : `\nLine ${from + odd + 1} has characters that cannot be seen: ${spelledOut(cut(shown[odd] ?? ""))}`;
  return `Copy it exactly, with the file's tabs, spaces and quotes. The nearest lines are:\n${listing}${spelled}`;
}

/** A line without what a model most often gets wrong. */
function essence(line: string): string {
  return line
    .trim()
    .slice(0, MAX_COMPARED_LENGTH)
    .normalize()
    .replace(/[\s\p{Cf}]+/gu, "")
    .replace(/[‘’“”"]/g, "'");
}

/** From 0 to 1. */
function resemblance(line: string, wanted: string): number {
  if (!line || !wanted) return 0;
  const alike = 1 - distance(line, wanted) / Math.max(line.length, wanted.length);
  return line.includes(wanted) ? Math.max(alike, 0.9) : alike;
}
