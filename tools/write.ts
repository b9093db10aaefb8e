import * as z from "zod";
import { textBlock } from "../src/core/messages.ts";
import { defineTool } from "../src/core/tool.ts";
import { plural } from "../src/util/text.ts";

export const write = defineTool({
  name: "write",
  description: "Create a file, with its parent folders, or replace all of one. To change a part, use edit.",
  input: z.object({ path: z.string().min(1), content: z.string() }),
  access: ({ path }) => ({ kind: "write", path }),
  detail: ({ path }) => path,
  async run({ path, content }, { workspace }) {
    const { diffDetails } = await import("./diff.ts");
    const before = await workspace.read(path).catch(() => undefined);
    const after = Buffer.from(content);
    const details = await diffDetails(path, before, new Blob([after]));
    await workspace.write(path, after);
    return { content: [textBlock(`Wrote ${plural(after.length, "byte")} to ${path}`)], details };
  },
});
