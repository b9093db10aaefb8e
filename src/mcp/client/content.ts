import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { type InputBlock, textBlock } from "../../core/messages.ts";
import type { ToolResult } from "../../core/tool.ts";
import { orUndefined } from "../../util/errors.ts";
import { MAX_NESTING, nestsWithin } from "../../util/nesting.ts";
import { decodeText, formatBytes } from "../../util/text.ts";
import { isObject } from "../../util/types.ts";

/** What every model protocol takes. Any other image would fail this request and each later one. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BASE64 = 5 * 1024 * 1024;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)(;|$)/;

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
  nextCursor: z.unknown().optional(),
  _meta: z.object({ nextCursor: z.unknown().optional() }).nullish().catch(undefined),
});

export const promptResultSchema = z.object({ messages: z.array(z.object({ role: z.string(), content: z.unknown() })) });

/** Stores data that no model can be sent, and says where. */
export type SaveFile = (bytes: Uint8Array, mimeType: string) => Promise<string>;

async function binaryBlock(data: string, mimeType: string, save?: SaveFile): Promise<InputBlock> {
  if (IMAGE_TYPES.includes(mimeType) && data.length <= MAX_IMAGE_BASE64) return { type: "image", data, mimeType };
  const bytes = Buffer.from(data, "base64");
  if (TEXT_TYPE.test(mimeType) && isUtf8(bytes) && !bytes.includes(0)) return textBlock(decodeText(bytes));
  const path = await save?.(bytes, mimeType).catch(() => undefined);
  return textBlock(`[${formatBytes(bytes.length)} of ${mimeType}, ${path ? `saved as ${path}` : "not shown"}]`);
}

async function blocksOf(item: unknown, save?: SaveFile): Promise<InputBlock[]> {
  const known = block.safeParse(item).data;
  switch (known?.type) {
    case "text":
      return [textBlock(known.text)];
    case "image":
    case "audio":
      return [await binaryBlock(known.data, known.mimeType, save)];
    case "resource_link":
      return [
        textBlock(`[Resource ${known.uri}] ${[known.name, known.description].filter(Boolean).join(": ")}`.trimEnd()),
      ];
    case "resource": {
      const { uri, mimeType, text, blob } = known.resource;
      if (!blob) return [textBlock(`[Resource ${uri}]\n${text ?? ""}`)];
      return [textBlock(`[Resource ${uri}]`), await binaryBlock(blob, mimeType ?? "binary data", save)];
    }
    case undefined:
      return [textBlock(JSON.stringify(item))];
  }
}

/** Servers should repeat structured content as text, but many give a summary, and keep ids and cursors out of it. */
function isRepeatedIn(content: readonly InputBlock[], structured: unknown): boolean {
  const texts = content.flatMap((each) => (each.type === "text" ? each.text : []));
  const parsed = texts.map((text) => orUndefined((): unknown => JSON.parse(text)) ?? text);
  const said = [...texts, ...parsed, texts, parsed];
  // Some SDKs wrap a plain answer, as in `{ "result": … }`.
  const values = isObject(structured) ? Object.values(structured) : [];
  return [structured, ...(values.length === 1 ? values : [])].some((value) =>
    said.some((each) => Bun.deepEquals(each, value)),
  );
}

export async function toToolResult(result: z.output<typeof callResultSchema>, save?: SaveFile): Promise<ToolResult> {
  const content = (await Promise.all((result.content ?? []).map((item) => blocksOf(item, save)))).flat();
  const { structuredContent, nextCursor = result._meta?.nextCursor } = result;
  if (
    structuredContent != null &&
    nestsWithin(structuredContent, MAX_NESTING) &&
    !isRepeatedIn(content, structuredContent)
  ) {
    content.push(textBlock(JSON.stringify(structuredContent)));
  }
  if (nextCursor != null) content.push(textBlock(JSON.stringify({ nextCursor })));
  return {
    content,
    isError: result.isError ?? false,
    ...(structuredContent != null && { details: { structuredContent } }),
  };
}

/** A prompt becomes one message of the user's, in which turns that the server wrote for the model are marked. */
export async function promptBlocks({ messages }: z.output<typeof promptResultSchema>): Promise<InputBlock[]> {
  const hasRoles = messages.some(({ role }) => role !== "user");
  const blocks: InputBlock[] = [];
  for (const { role, content } of messages) {
    blocks.push(...(hasRoles ? [textBlock(`[${role}]`)] : []), ...(await blocksOf(content)));
  }
  return blocks;
}
