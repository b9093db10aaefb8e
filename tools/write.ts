import * as z from "zod";
import { builtInTool } from "./built-in.ts";
import { PATH_ALIASES, withAliases } from "./habits.ts";

export const write = builtInTool({
  name: "write",
  aliases: ["write_file", "write_to_file"],
  description: "Create a file, with its folders, or replace all that is in one. To change or add a part, use edit.",
  input: () => z.object({ path: z.string().min(1), content: z.string() }),
  repair: (args) => withAliases(args, { path: PATH_ALIASES, content: ["contents", "text", "file_text"] }),
  access: ({ path }) => ({ kind: "write", path }),
  detail: ({ path }) => path,
  run: async ({ path, content }, context) => (await import("./write-file.ts")).writeText(path, content, context),
});
