const ELLIPSIS = "…";

/** The first `length` UTF-16 units or one fewer, so that no surrogate pair is split. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? length - 1 : length);
}

/** Text as a label: one line of at most `length` characters. */
export function oneLine(text: string, length: number): string {
  const line = clip(text.trimStart(), length * 4)
    .replace(/\s+/g, " ")
    .trimEnd();
  return line.length > length ? clip(line, length - 1) + ELLIPSIS : line;
}

/** Adds a full stop to a message from elsewhere, unless it has an ending. */
export function asSentence(text: string): string {
  return text.replace(/(?<![.?])$/, ".");
}

/** The end of a command's output, where the reason for a failure usually is. */
export function lastLines(text: string, count: number = 20): string {
  return text.trimEnd().split("\n").slice(-count).join("\n");
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** A tool's longer result text keeps its head and tail, and the rest goes to a temporary file. */
export const MAX_RESULT_BYTES = 64 * 1024;
/** How much of a long result that file holds. */
export const MAX_SPILL_BYTES = 16 * 1024 * 1024;

export interface CutText {
  head: Uint8Array;
  tail: Uint8Array;
  totalBytes: number;
  /** Where the start of the whole text was saved. */
  spill?: { path: string; bytes: number };
}

/** Joins the two ends of a long UTF-8 text, cut between code points, around a marker that says what is missing. */
export function joinEnds({ head, tail, totalBytes, spill }: CutText): string {
  // In stream mode the decoder holds back a character that the cut left unfinished.
  const start = new TextDecoder().decode(head, { stream: true });
  const firstWhole = tail.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
  const end = decodeText(tail.subarray(Math.max(firstWhole, 0)));
  const saved = !spill
    ? ""
    : `; ${spill.bytes < totalBytes ? `the first ${formatBytes(spill.bytes)} are` : "all of it is"} in ${spill.path}`;
  return `${start}\n[... ${totalBytes - head.length - tail.length} of ${totalBytes} bytes cut${saved} ...]\n${end}`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatCost(usd: number | null): string {
  return usd === null ? "unknown" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

export function formatTokens(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_950 ? `${(count / 1e3).toFixed(1)}K` : `${(count / 1e6).toFixed(1)}M`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Removes terminal escape sequences and control characters, but for tab and newline. */
export function printable(text: string): string {
  return Bun.stripANSI(text).replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** Markdown with its code blocks and spans blanked out, so that each position stays the same. */
export function withoutCode(markdown: string): string {
  return markdown.replace(/^ {0,3}(```|~~~)[^]*?^ {0,3}\1|`[^`\n]+`/gm, (code) => " ".repeat(code.length));
}

/** One word of a POSIX shell's command, in which nothing is expanded. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
