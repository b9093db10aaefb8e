import * as z from "zod";
import { defineTool } from "../src/core/tool.ts";
import { plural } from "../src/util/text.ts";
import { Page } from "./lines.ts";
import type { FileRecord } from "./search.ts";

const MAX_COLUMNS = 500;
/** More matches than this cannot fit in a result. */
const MAX_MATCHES = 10_000;

export const grep = defineTool({
  name: "grep",
  description: "Search file contents with ripgrep. Gives path:line:text. Skips .git, node_modules and ignored files.",
  readOnly: true,
  timeoutMs: 30_000,
  input: z.object({
    pattern: z.string().min(1).describe("Regex, matched within a line"),
    path: z.string().default("."),
    glob: z.string().optional().describe("Only these files, such as *.{ts,js}; !glob excludes"),
    ignoreCase: z.boolean().optional(),
    literal: z.boolean().optional().describe("pattern is plain text"),
    context: z.int().min(0).max(100).optional().describe("Lines around each match"),
    limit: z.int().min(1).default(50).describe("Matching lines"),
  }),
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ pattern, path }) => `${pattern} in ${path}`,
  async run({ pattern, path, glob, ignoreCase, literal, context = 0, limit }, toolContext) {
    const { searchFiles } = await import("./search.ts");
    const { first, total, notes } = await searchFiles(toolContext, {
      path,
      glob,
      args: [
        ...["--heading", "--with-filename", "--line-number", "--crlf"],
        ...[`--max-columns=${MAX_COLUMNS}`, "--max-columns-preview", `--context=${context}`],
        // One more than is shown tells whether there are more.
        `--max-count=${Math.min(limit, MAX_MATCHES) + 1}`,
        ...(ignoreCase ? ["--ignore-case"] : []),
        ...(literal ? ["--fixed-strings"] : []),
        `--regexp=${pattern}`,
      ],
      // On one thread, --crlf also sets the ending of the blank line between files.
      separator: /\n\r?\n/,
    });
    if (total === 0) return ["No matches.", ...notes].join("\n");

    const page = new Page();
    const complete = addMatches(page, first, limit) && first.length === total;
    const more = `[There are more matches, in ${plural(total, "file")} in all. Narrow the search, or raise limit.]`;
    return [...page.lines, ...(complete ? [] : [more]), ...notes].join("\n");
  },
});

/** Returns whether all were added. A match is `12:text`, a line of context `13-text` and a gap `--`. */
function addMatches(page: Page, files: readonly FileRecord[], limit: number): boolean {
  let matches = 0;
  for (const { path, body } of files) {
    if (matches === limit) return false;
    // For a binary file that was named, ripgrep prints one sentence in place of a record.
    for (const line of (body || path).split(/\r?\n|\r$/)) {
      const kind = /^\d+([:-])/.exec(line)?.[1];
      if (kind === ":" && ++matches > limit) return false;
      if (line && !page.add(kind ? path + kind + line : line)) return false;
    }
  }
  return true;
}
