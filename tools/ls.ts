import * as z from "zod";
import { defineTool } from "../src/core/tool.ts";
import { plural } from "../src/util/text.ts";
import { countOf, Page } from "./lines.ts";

const DEFAULT_DEPTH = 3;

export const ls = defineTool({
  name: "ls",
  description: "List files, or find them by name. Skips .git, node_modules and ignored files.",
  readOnly: true,
  timeoutMs: 10_000,
  input: z.object({
    path: z.string().default("."),
    pattern: z.string().optional().describe("Glob, such as *.ts or src/**/test_*"),
    max_depth: z.int().min(1).optional().describe("Default: 3, or any depth with a pattern"),
    limit: z.int().min(1).default(200),
  }),
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ path, pattern }) => (pattern ? `${pattern} in ${path}` : path),
  async run({ path, pattern, max_depth: depth = pattern ? undefined : DEFAULT_DEPTH, limit }, context) {
    const { searchFiles } = await import("./search.ts");
    const { first, total, notes } = await searchFiles(context, {
      path,
      glob: pattern,
      args: ["--files", ...(depth ? [`--max-depth=${depth}`] : [])],
      separator: "\0",
      // When not all fit, those near the top say the most about a project.
      rank: (file) => countOf("/", file),
    });
    const page = new Page();
    for (const file of first.slice(0, limit)) page.add(file.path);
    const found = plural(total, "file") + (depth ? ` to depth ${depth}` : "");
    const summary =
      page.lines.length < total
        ? `[${page.lines.length} of ${found}, shallowest first. Narrow path or pattern, or raise limit.]`
        : `[${found}]`;
    return [...page.lines.sort(), summary, ...notes].join("\n");
  },
});
