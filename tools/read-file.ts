import { textBlock } from "../src/core/messages.ts";
import type { ToolContext, ToolResult } from "../src/core/tool.ts";
import { decodeFile, encodingByBom } from "../src/util/encoding.ts";
import { formatBytes } from "../src/util/text.ts";
import { documentText } from "./document.ts";
import { excerpt, type ExcerptRequest } from "./excerpt.ts";
import { imageBlock } from "./image.ts";
import { MAX_EDITED_BYTES } from "./lines.ts";
import { openOrSuggest } from "./missing-file.ts";

/** The file as UTF-8 text, if it is something else that holds text. */
async function asText(file: Blob, path: string): Promise<Blob> {
  const text = await documentText(file, path);
  if (text !== undefined) return new Blob([text]);
  const encoding = encodingByBom(await file.slice(0, 3).bytes());
  if (encoding === undefined || encoding === "utf-8") return file;
  if (file.size > MAX_EDITED_BYTES) {
    throw new Error(`${path} is UTF-16 and larger than ${formatBytes(MAX_EDITED_BYTES)}. Convert it with iconv.`);
  }
  return new Blob([decodeFile(await file.bytes())]);
}

export async function readFile(request: Omit<ExcerptRequest, "signal">, context: ToolContext): Promise<ToolResult> {
  const { path } = request;
  const { file, note } = await openOrSuggest(path, context, true);
  const image = await imageBlock(file);
  const text = image
    ? `[Image ${path}]`
    : await excerpt(await asText(file, path), { ...request, signal: context.signal });
  return { content: [textBlock(note ? `${note}\n${text}` : text), ...(image ? [image] : [])] };
}
