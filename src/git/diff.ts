import { parsePatch, type StructuredPatchHunk } from "diff";

export interface DiffLine {
  sign: "+" | "-" | " ";
  /** In the new file. A removed line has none. */
  number?: number;
  /** Without its line ending. */
  text: string;
}

export interface FileDiff {
  /** The new path, or the old one of a deleted file. */
  path: string;
  oldPath: string;
  status: "added" | "deleted" | "renamed" | "modified";
  binary: boolean;
  /** Such as `100644 to 100755`. */
  modeChange?: string;
  hunks: DiffLine[][];
}

export interface LineRange {
  line: number;
  endLine?: number;
}

/** Reads what `git diff` prints with the prefixes `a/` and `b/`. */
export function parseDiff(text: string): FileDiff[] {
  if (!text.trim()) return [];
  return parsePatch(text).map(({ oldFileName = "", newFileName = "", oldMode, newMode, ...file }) => ({
    path: (file.isDelete ? oldFileName : newFileName).slice(2),
    oldPath: (file.isCreate ? newFileName : oldFileName).slice(2),
    status: file.isCreate ? "added" : file.isDelete ? "deleted" : file.isRename ? "renamed" : "modified",
    binary: file.isBinary ?? false,
    modeChange: oldMode && newMode && `${oldMode} to ${newMode}`,
    hunks: file.hunks.map(numberLines),
  }));
}

/** For one file's hunks with no header. */
export function parseHunks(text: string): DiffLine[][] {
  return parseDiff(text)[0]?.hunks ?? [];
}

function numberLines({ newStart, lines }: StructuredPatchHunk): DiffLine[] {
  let next = newStart;
  return lines
    .filter((line) => !line.startsWith("\\"))
    .map((line) => {
      const sign = line[0] === "+" || line[0] === "-" ? line[0] : " ";
      return { sign, number: sign === "-" ? undefined : next++, text: line.slice(1).replace(/\r$/, "") };
    });
}

/** The text of lines of the new file, if one hunk shows them all. Forges take comments on no others. */
export function linesAt(hunks: readonly DiffLine[][], { line, endLine = line }: LineRange): string[] | undefined {
  return hunks
    .map((hunk) =>
      hunk.filter(({ number }) => number !== undefined && number >= line && number <= endLine).map(({ text }) => text),
    )
    .find((lines) => lines.length > 0 && lines.length === endLine - line + 1);
}

/** Identifies lines by their text, so that they are found again after they have moved. */
export function hashOfLines(lines: readonly string[]): string {
  return Bun.SHA256.hash(lines.join("\n"), "hex").slice(0, 16);
}
