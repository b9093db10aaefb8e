import { wrap } from "../layout.ts";
import { dim, green, plain, red, type Style } from "../style.ts";

const HUNK_HEADER = /^@@ -(\d+)\S* \+(\d+)/;
const STYLES: Record<string, Style> = { "+": green, "-": red };

export interface DiffLine {
  /** In the old file for a removed line, else in the new one. Absent between hunks. */
  number?: number;
  text: string;
}

/** The lines of a unified diff of one file, without its headers. */
export function readDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let next: { before: number; after: number } | undefined;
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const [header, before, after] = HUNK_HEADER.exec(text) ?? [];
    if (header) {
      if (next) lines.push({ text: "⋮" });
      next = { before: Number(before), after: Number(after) };
    } else if (next && /^[-+ ]/.test(text)) {
      lines.push({ number: text.startsWith("-") ? next.before : next.after, text });
      if (!text.startsWith("+")) next.before++;
      if (!text.startsWith("-")) next.after++;
    } else if (next) lines.push({ text });
  }
  return lines;
}

export function diffCounts(lines: readonly DiffLine[]): string {
  const counts = Object.entries(STYLES).flatMap(([sign, style]) => {
    const count = lines.filter(({ text }) => text.startsWith(sign)).length;
    return count > 0 ? [style(sign + count)] : [];
  });
  return counts.join(" ");
}

export function drawDiff(lines: readonly DiffLine[], width: number): string[] {
  const digits = String(lines.reduce((most, { number = 0 }) => Math.max(most, number), 0)).length;
  return lines.flatMap(({ number, text }) => {
    if (number === undefined) return wrap(dim(text), width, { first: " ".repeat(digits + 1) });
    const sign = text.charAt(0);
    const style = STYLES[sign] ?? plain;
    return wrap(style(text.slice(1)), width, { first: `${dim(String(number).padStart(digits))} ${style(sign)} ` });
  });
}
