import * as z from "zod";
import type { JsonObject } from "../src/util/types.ts";
import { builtInTool } from "./built-in.ts";
import { FOLDER_ALIASES, PATH_ALIASES, withAliases } from "./habits.ts";

const ALIASES = {
  pattern: ["query", "regex"],
  path: [...FOLDER_ALIASES, ...PATH_ALIASES],
  glob: ["include", "--include", "file_pattern", "include_pattern"],
  ignoreCase: ["-i", "case_insensitive"],
  literal: ["-F", "fixed_strings"],
  context: ["-C", "context_lines"],
  filesOnly: ["-l", "files_with_matches"],
  limit: ["head_limit", "max_results"],
};

/** Line numbers are always given. Context on one side is given on both, which shows no less. */
function repair({ "-n": _numbers, "-A": after, "-B": before, ...args }: JsonObject): JsonObject {
  if (after != null || before != null) args.context ??= Math.max(Number(after ?? 0), Number(before ?? 0));
  if (["content", "files_with_matches", "count"].includes(String(args.output_mode))) {
    args.filesOnly = args.output_mode !== "content";
    delete args.output_mode;
  }
  return withAliases(args, ALIASES);
}

export const grep = builtInTool({
  name: "grep",
  aliases: ["grep_search", "search_file_content"],
  description: "Search file contents with ripgrep. Skips .git, node_modules and untracked ignored files.",
  readOnly: true,
  timeoutMs: 30_000,
  input: () =>
    z.object({
      pattern: z.string().min(1).describe("Regex, matched within a line"),
      path: z.string().default("."),
      glob: z.string().optional().describe("Only files that match; !glob excludes"),
      ignoreCase: z.boolean().optional(),
      literal: z.boolean().optional().describe("pattern is plain text"),
      context: z.int().min(0).max(100).optional().describe("Lines around each match"),
      filesOnly: z.boolean().optional(),
      limit: z.int().min(1).default(50),
    }),
  repair,
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ pattern, path }) => `${pattern} in ${path}`,
  run: async (request, context) => (await import("./matches.ts")).findMatches(request, context),
});
