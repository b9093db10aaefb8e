import * as z from "zod";
import { type InputBlock, textBlock } from "../../core/messages.ts";
import type { ToolResult } from "../../core/tool.ts";
import { formatBytes } from "../../util/text.ts";

/** What every model protocol takes. Any other image would fail this request and each later one. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BASE64 = 5 * 1024 * 1024;

const optionalText = z.string().nullish();

const block = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.enum(["image", "audio"]), data: z.string(), mimeType: z.string() }),
  z.object({ type: z.literal("resource_link"), uri: z.string(), name: optionalText, description: optionalText }),
  z.object({
    type: z.literal("resource"),
    resource: z.object({ uri: z.string(), mimeType: optionalText, text: optionalText, blob: optionalText }),
  }),
]);

/** Looser than the SDK's, which loses a whole result to one block of a kind that it does not know. */
export const callResultSchema = z.object({
  content: z.array(z.unknown()).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});

function binaryBlock(data: string, mimeType: string): InputBlock {
  if (IMAGE_TYPES.includes(mimeType) && data.length <= MAX_IMAGE_BASE64) return { type: "image", data, mimeType };
  return textBlock(`[${formatBytes(Buffer.byteLength(data, "base64"))} of ${mimeType}, not shown]`);
}

function blocksOf(item: unknown): InputBlock[] {
  const known = block.safeParse(item).data;
  switch (known?.type) {
    case "text":
      return [textBlock(known.text)];
    case "image":
    case "audio":
      return [binaryBlock(known.data, known.mimeType)];
    case "resource_link":
      return [textBlock(`[Resource ${known.uri}] ${known.description ?? known.name ?? ""}`.trimEnd())];
    case "resource": {
      const { uri, mimeType, text, blob } = known.resource;
      if (!blob) return [textBlock(`[Resource ${uri}]\n${text ?? ""}`)];
      return [textBlock(`[Resource ${uri}]`), binaryBlock(blob, mimeType ?? "binary data")];
    }
    case undefined:
      return [textBlock(JSON.stringify(item))];
  }
}

export function toToolResult(result: z.output<typeof callResultSchema>): ToolResult {
  const content = result.content?.flatMap(blocksOf) ?? [];
  const { structuredContent } = result;
  // Servers should repeat structured content as text, but not all do.
  if (structuredContent != null && !content.some(({ type }) => type === "text")) {
    content.push(textBlock(JSON.stringify(structuredContent)));
  }
  return {
    content,
    isError: result.isError ?? false,
    ...(structuredContent != null && { details: { structuredContent } }),
  };
}
