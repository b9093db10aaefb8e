import type { DiffLine, FileDiff } from "../../git/diff.ts";
import type { Skipped } from "./change.ts";

/** Code takes about three bytes a token, and the model needs most of its window for the files that it reads. */
const BYTES_PER_WINDOW_TOKEN = 1.2;
/** Models miss more in a longer text, however large their window. */
const MAX_PART_BYTES = 200_000;
/** For a model whose window is unknown, which is most often a local one. */
const ASSUMED_WINDOW = 32_000;

/** As much of a diff as one context takes, as the model is shown it. */
export interface Part {
  text: string;
  paths: string[];
}

function heading({ path, oldPath, status, modeChange }: FileDiff): string {
  const facts = [status === "renamed" ? `renamed from ${oldPath}` : status, modeChange && `mode ${modeChange}`];
  return `=== ${path} (${facts.filter(Boolean).join(", ")})\n`;
}

/** With the new file's line numbers, which models count badly. */
function shown(hunk: readonly DiffLine[]): string[] {
  return ["@@\n", ...hunk.map(({ sign, number = "", text }) => `${String(number).padStart(5)} ${sign}${text}\n`)];
}

/** Cuts between files if it can, else between hunks, else between lines. */
export function splitIntoParts(
  files: readonly FileDiff[],
  contextWindow: number = ASSUMED_WINDOW,
): { parts: Part[]; skipped: Skipped[] } {
  const room = Math.min(contextWindow * BYTES_PER_WINDOW_TOKEN, MAX_PART_BYTES);
  const size = (text: string): number => Buffer.byteLength(text);
  const parts: Part[] = [];
  const skipped: Skipped[] = [];
  let used = Infinity;

  for (const file of files) {
    const title = heading(file);
    const fits = (text: string): boolean => size(title) + size(text) <= room;
    const hunks = file.hunks.map(shown);
    const whole = hunks.flat().join("");
    const pieces = fits(whole) ? [whole] : hunks.flatMap((lines) => (fits(lines.join("")) ? lines.join("") : lines));
    if (!pieces.every(fits)) {
      skipped.push({ path: file.path, reason: "a line is too long for the model's context" });
      continue;
    }
    for (const [index, piece] of pieces.entries()) {
      let part = parts.at(-1);
      if (!part || used + size(piece) + (index === 0 ? size(title) : 0) > room) {
        parts.push((part = { text: "", paths: [] }));
        used = 0;
      }
      const starts = index === 0 || used === 0;
      const added = starts ? title + piece : piece;
      if (starts) part.paths.push(file.path);
      part.text += added;
      used += size(added);
    }
  }
  return { parts, skipped };
}
