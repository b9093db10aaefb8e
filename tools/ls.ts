import * as z from "zod";
import { builtInTool } from "./built-in.ts";
import { FOLDER_ALIASES, withAliases } from "./habits.ts";

export const ls = builtInTool({
  name: "ls",
  aliases: ["glob", "list_dir", "list_directory", "list_files"],
  description: "List a folder, or find files by name. Skips .git, node_modules and ignored files.",
  readOnly: true,
  timeoutMs: 10_000,
  input: () =>
    z.object({
      path: z.string().default("."),
      pattern: z.string().optional().describe("Glob, such as *.ts or src/**/test_*"),
      max_depth: z.int().min(1).optional(),
      limit: z.int().min(1).default(200),
    }),
  repair: (args) => withAliases(args, { path: FOLDER_ALIASES, pattern: ["glob", "include"], max_depth: ["depth"] }),
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ path, pattern }) => (pattern ? `${pattern} in ${path}` : path),
  async run({ max_depth: depth, pattern, ...rest }, context) {
    const { findFiles, listFolder } = await import("./listing.ts");
    return pattern ? findFiles({ ...rest, depth, pattern }, context) : listFolder({ ...rest, depth }, context);
  },
});
