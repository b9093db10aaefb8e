import * as z from "zod";
import { textBlock } from "../src/core/messages.ts";
import { defineTool } from "../src/core/tool.ts";
import { formatBytes, plural } from "../src/util/text.ts";

const MAX_FILE_BYTES = 64 * 1024 * 1024;

export const edit = defineTool({
  name: "edit",
  description:
    "Replace text in a file. old_text must match exactly, whitespace included, and only once unless replace_all " +
    "is set. Leave out the line numbers that read adds.",
  input: z.object({
    path: z.string().min(1),
    old_text: z.string().min(1),
    new_text: z.string(),
    replace_all: z.boolean().optional(),
  }),
  access: ({ path }) => ({ kind: "write", path }),
  detail: ({ path }) => path,
  async run({ path, old_text: oldText, new_text: newText, replace_all: all = false }, { workspace }) {
    if (oldText === newText) throw new Error("old_text and new_text are the same, so nothing would change.");
    const [{ replaceText }, { diffDetails }] = await Promise.all([import("./replace.ts"), import("./diff.ts")]);
    const file = await workspace.read(path);
    if (file.size > MAX_FILE_BYTES) {
      throw new Error(`${path} is larger than ${formatBytes(MAX_FILE_BYTES)}. Change it with a command such as sed.`);
    }
    const before = Buffer.from(await file.arrayBuffer());
    const { after, count, line } = replaceText(before, { path, oldText, newText, all });
    await workspace.write(path, after);
    return {
      content: [textBlock(`Replaced ${plural(count, "occurrence")} in ${path}, starting at line ${line}`)],
      details: await diffDetails(path, new Blob([before]), new Blob([after])),
    };
  },
});
