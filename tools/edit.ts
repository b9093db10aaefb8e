import * as z from "zod";
import { defineTool } from "../src/core/tool.ts";
import { PATH_ALIASES, withAliases } from "./habits.ts";

const ALIASES = {
  path: PATH_ALIASES,
  old_text: ["old_string", "oldString", "old_str", "old", "search"],
  new_text: ["new_string", "newString", "new_str", "new", "replace", "replacement"],
};

export const edit = defineTool({
  name: "edit",
  description:
    "Replace text in a file. old_text must match exactly, whitespace included, and only once unless replace_all " +
    "is set. Leave out the line numbers that read adds.",
  input: z.object({
    path: z.string().min(1),
    old_text: z.string().min(1, "it is empty. To add text, give a line that is there, and repeat it in new_text"),
    new_text: z.string(),
    replace_all: z.boolean().optional(),
  }),
  repair: (args) => withAliases(args, ALIASES),
  access: ({ path }) => ({ kind: "write", path }),
  detail: ({ path }) => path,
  async run({ path, old_text: oldText, new_text: newText, replace_all: all = false }, context) {
    return (await import("./edit-file.ts")).editFile({ path, oldText, newText, all }, context);
  },
});
