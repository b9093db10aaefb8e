import { BOM, decodeFile, decodesExactly, encodeFile, encodingByBom } from "../src/util/encoding.ts";

const NUMBERED_LINE = /^( *(\d+)) \|(?: |$)(.*)$/;
/** What `read` puts where it left something out. */
const CUT_MARK = /\[\.\.\. line cut; it has \d+ bytes|^\[Continue with offset=\d+]$/m;

export function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

/** The lines that carry a number as `read` writes it, or less its padding before the file's own line of that number. */
function countNumbered(lines: readonly string[], original: readonly string[]): number {
  return lines.filter((line) => {
    const [, padded, number = "", text] = NUMBERED_LINE.exec(line) ?? [];
    return padded !== undefined && (padded === number.padStart(4) || original[Number(number) - 1] === text);
  }).length;
}

/** Throws if new text holds what `read` added to the old. A compiler's message in a file has such lines, but few. */
export function refuseReadMarks(text: string, old: string, argument: string): void {
  const lines = linesOf(text).filter((line) => line.trim());
  const oldLines = linesOf(old);
  const numbered = countNumbered(lines, oldLines);
  if (numbered > 0 && numbered * 2 >= lines.length - 1 && countNumbered(oldLines, []) === 0) {
    throw new Error(
      `Nothing was written: ${argument} has the line numbers that read adds, as in "   1 | ". They are not part of the file. Send the text without them.`,
    );
  }
  if (CUT_MARK.test(text) && !CUT_MARK.test(old)) {
    throw new Error(
      `Nothing was written: ${argument} has a mark where read left text out, which would be lost. Use edit.`,
    );
  }
}

/** A line that was there keeps its ending, and a new one ends as most do. Text with a CR of its own is left alone. */
function withEndingsOf(old: string, text: string): string {
  if (!old.includes("\r\n") || text.includes("\r")) return text;
  const ended = [...old.matchAll(/([^\n]*?)(\r?\n)|[^\n]+$/g)].filter(([, , ending]) => ending);
  const usual = ended.filter(([, , ending]) => ending === "\r\n").length * 2 > ended.length ? "\r\n" : "\n";
  const endings = Map.groupBy(ended.toReversed(), ([, line]) => line);
  const lines = text.split("\n");
  return lines
    .map((line, i) => (i === lines.length - 1 ? line : line + (endings.get(line)?.pop()?.[2] ?? usual)))
    .join("");
}

/** New content for a text file, with what `read` does not show of the old: its encoding, BOM and line endings. */
export function rewritten(before: Uint8Array, content: string, path: string): Buffer {
  const old = decodeFile(before);
  if (old.includes("\0") || old.startsWith("%PDF-")) {
    throw new Error(`${path} is not a text file, and write would destroy it. If that is meant, remove it first.`);
  }
  if (!decodesExactly(before)) {
    throw new Error(
      `${path} is not UTF-8, so write would lose the characters that read could not show. Use edit, or convert it with iconv first.`,
    );
  }
  const encoding = encodingByBom(before);
  return encodeFile(withEndingsOf(old, encoding && content.startsWith(BOM) ? content.slice(1) : content), encoding);
}
