import type { ToolContext } from "../src/core/tool.ts";
import { decodeFile, encodingByBom } from "../src/util/encoding.ts";
import { plural } from "../src/util/text.ts";
import { Page } from "./lines.ts";
import { amongIgnored, type FileRecord, searchFiles } from "./search.ts";

const MAX_COLUMNS = 500;
/** How much of a long line is shown before a match that lies far into it. */
const LEAD_BYTES = 150;
/** More matches than this cannot fit in a result. */
const MAX_MATCHES = 10_000;
/** Ripgrep's `line:column:offset:text` for a match, and `line-offset-text` for context. */
const LINE = /^(\d+)(?::(\d+):(\d+):|-\d+-)([^]*)$/;

export interface MatchRequest {
  pattern: string;
  path: string;
  glob?: string;
  ignoreCase?: boolean;
  literal?: boolean;
  context?: number;
  filesOnly?: boolean;
  limit: number;
}

/** Ripgrep shows the start of a long line, where the match may not be. */
async function around(path: string, at: number, rest: number, { workspace }: ToolContext): Promise<string> {
  const file = await workspace.read(path);
  const encoding = encodingByBom(await file.slice(0, 3).bytes());
  // Ripgrep counts the bytes of what it has decoded.
  const decoded = encoding ? new Blob([decodeFile(await file.bytes())]) : file;
  const [text = ""] = (await decoded.slice(at - LEAD_BYTES, at + rest).text()).split(/\r?\n/);
  return `[... start of long line ...]\n${text.replace(/^\ufffd+|\ufffd+$/g, "")} [... rest of long line]`;
}

/** Each file's path, then `12:text` for a match, `13-text` for context and `--` for a gap. Says whether all were added. */
async function addMatches(
  page: Page,
  files: readonly FileRecord[],
  limit: number,
  context: ToolContext,
): Promise<boolean> {
  let matches = 0;
  for (const { path, body } of files) {
    // For a binary file that was named, ripgrep prints one sentence in place of a record.
    if (matches === limit || !page.add(path)) return false;
    for (const line of body.split(/\r?\n|\r$/).filter(Boolean)) {
      const [, number, column, offset, text = ""] = LINE.exec(line) ?? [];
      if (column && ++matches > limit) return false;
      const isHidden = Number(column) > MAX_COLUMNS - LEAD_BYTES && text.endsWith("]") && text.includes(" [... ");
      const shown = isHidden
        ? await around(path, Number(offset) + Number(column), MAX_COLUMNS - LEAD_BYTES, context)
        : text;
      if (!page.add(number ? number + (column ? ":" : "-") + shown : line)) return false;
    }
  }
  return true;
}

export async function findMatches(request: MatchRequest, context: ToolContext): Promise<string> {
  const { pattern, path, glob, ignoreCase, literal, filesOnly, limit } = request;
  const matching = [
    "--crlf",
    ...(ignoreCase ? ["--ignore-case"] : []),
    ...(literal ? ["--fixed-strings"] : []),
    `--regexp=${pattern}`,
  ];
  const names = { path, glob, args: [...matching, "--files-with-matches"], separator: "\0" };
  const lines = {
    ...names,
    args: [
      ...matching,
      ...["--heading", "--with-filename", "--line-number", "--column", "--byte-offset"],
      ...[`--max-columns=${MAX_COLUMNS}`, "--max-columns-preview", `--context=${request.context ?? 0}`],
      // One more than is shown tells whether there are more.
      `--max-count=${Math.min(limit, MAX_MATCHES) + 1}`,
    ],
    // On one thread, --crlf also sets the ending of the blank line between files.
    separator: /\n\r?\n/,
  };
  const { first, total, notes } = await searchFiles(context, filesOnly ? names : lines);
  if (total === 0) return ["No matches.", ...notes, ...(await amongIgnored(context, names))].join("\n");

  const page = new Page();
  const added = filesOnly
    ? first.every((file, index) => index < limit && page.add(file.path))
    : await addMatches(page, first, limit, context);
  const advice = `Narrow the search, ${filesOnly ? "" : "set filesOnly, "}or raise limit.`;
  const more =
    added && first.length === total ? [] : [`[There are more matches, in ${plural(total, "file")} in all. ${advice}]`];
  return [...page.lines, ...more, ...notes].join("\n");
}
