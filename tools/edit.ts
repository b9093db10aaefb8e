import * as z from "zod";
import { isObject, type JsonObject } from "../src/util/types.ts";
import { builtInTool } from "./built-in.ts";
import { PATH_ALIASES, withAliases } from "./habits.ts";

const ALIASES = {
  path: PATH_ALIASES,
  old_text: ["old_string", "oldString", "old_str", "old", "search"],
  new_text: ["new_string", "newString", "new_str", "new", "replace", "replacement"],
};

const EMPTY_OLD_TEXT =
  "it is empty. To add text, give a line that is there, and repeat it in new_text. To create a file, use write";

/** Other agents take a list of edits. A longer list is refused, as it could be left half applied. */
function repair(given: JsonObject): JsonObject {
  const { edits, ...rest } = given;
  const [only, ...others] = Array.isArray(edits) ? (edits as unknown[]) : [];
  const isOneEdit = isObject(only) && others.length === 0 && !Object.keys(only).some((key) => key in rest);
  return withAliases(isOneEdit ? { ...rest, ...only } : given, ALIASES);
}

export const edit = builtInTool({
  name: "edit",
  aliases: ["edit_file", "str_replace", "search_replace"],
  description:
    "Replace text in a file. old_text must match exactly, whitespace included, and only once unless replace_all " +
    "is set. Leave out the line numbers that read adds.",
  input: () =>
    z.object({
      path: z.string().min(1),
      old_text: z.string().min(1, EMPTY_OLD_TEXT),
      new_text: z.string(),
      replace_all: z.boolean().optional(),
    }),
  repair,
  access: ({ path }) => ({ kind: "write", path }),
  detail: ({ path }) => path,
  async run({ path, old_text: oldText, new_text: newText, replace_all: all = false }, context) {
    return (await import("./edit-file.ts")).editFile({ path, oldText, newText, all }, context);
  },
});
