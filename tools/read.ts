import * as z from "zod";
import type { JsonObject } from "../src/util/types.ts";
import { builtInTool } from "./built-in.ts";
import { PATH_ALIASES, withAliases } from "./habits.ts";

/** Other agents count lines from 0, or take a first and a last one. */
function repair(given: JsonObject): JsonObject {
  const aliases = { path: PATH_ALIASES, offset: ["start_line", "startLine"], end_line: ["endLine"] };
  const { end_line: last, ...args } = withAliases(given, aliases);
  if (args.offset === 0 || args.offset === "0") args.offset = 1;
  if (last != null) args.limit ??= Number(last) - Number(args.offset ?? 1) + 1;
  return args;
}

export const read = builtInTool({
  name: "read",
  aliases: ["read_file", "view_file"],
  description: "Read a text file, with line numbers, or an image, PDF or notebook. A long file comes in parts.",
  readOnly: true,
  input: () =>
    z.object({
      path: z.string().min(1),
      offset: z.int().min(1).optional().describe("First line, from 1"),
      limit: z.int().min(1).optional().describe("Number of lines"),
    }),
  repair,
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ path }) => path,
  async run({ path, offset = 1, limit = Infinity }, context) {
    return (await import("./read-file.ts")).readFile({ path, offset, limit }, context);
  },
});
