import * as z from "zod";
import { textBlock } from "../src/core/messages.ts";
import { defineTool } from "../src/core/tool.ts";

export const read = defineTool({
  name: "read",
  description:
    "Read a text file with line numbers, or look at an image. A long file stops at about 64 KB and names the " +
    "offset to go on from.",
  readOnly: true,
  input: z.object({
    path: z.string().min(1),
    offset: z.int().min(1).optional().describe("First line, from 1"),
    limit: z.int().min(1).optional().describe("Number of lines"),
  }),
  access: ({ path }) => ({ kind: "read", path }),
  detail: ({ path }) => path,
  async run({ path, offset = 1, limit = Infinity }, { workspace, signal }) {
    const [{ imageBlock }, { excerpt }] = await Promise.all([import("./image.ts"), import("./excerpt.ts")]);
    const file = await workspace.read(path);
    const image = await imageBlock(file);
    if (image) return { content: [textBlock(`[Image ${path}]`), image] };
    return excerpt(file, { path, offset, limit, signal });
  },
});
