import { fileURLToPath } from "node:url";
import type { ContentBlock, ToolCallContent } from "@agentclientprotocol/sdk";
import type { InputBlock } from "../../core/messages.ts";
import { attachment, MAX_INPUT_BYTES } from "../../job/prompt.ts";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { formatBytes } from "../../util/text.ts";

export function textContent(text: string): ToolCallContent {
  return { type: "content", content: { type: "text", text } };
}

/** Clients render text as Markdown. In a fence that it cannot close, a file or a command's output stays text. */
export function fenced(text: string, language: string = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function contentBlock(block: InputBlock): ContentBlock {
  return block.type === "text"
    ? { type: "text", text: block.text }
    : { type: "image", data: block.data, mimeType: block.mimeType };
}

function nameOf(uri: string): string {
  const url = URL.parse(uri);
  return (url?.protocol === "file:" && orUndefined(() => fileURLToPath(url) + url.hash)) || uri;
}

function attachmentOf(block: ContentBlock): Promise<InputBlock> | undefined {
  if (block.type === "audio") throw new UsageError("phi takes text, images and files, but no audio.");
  if (block.type === "image") return attachment(Buffer.from(block.data, "base64"), "The image");
  if (block.type !== "resource") return undefined;
  const { resource } = block;
  return attachment(
    "text" in resource ? Buffer.from(resource.text) : Buffer.from(resource.blob, "base64"),
    nameOf(resource.uri),
  );
}

/** A file that the person mentions stays in its place in the sentence, as its path. */
function wordsOf(block: ContentBlock): string {
  if (block.type === "resource_link") return nameOf(block.uri);
  if (block.type === "resource") return nameOf(block.resource.uri);
  return block.type === "text" ? block.text : "";
}

export interface TypedPrompt {
  text: string;
  attachments: InputBlock[];
}

export async function readPrompt(blocks: readonly ContentBlock[]): Promise<TypedPrompt> {
  const join = (text: string, next: string): string =>
    /\S$/.test(text) && /^[\p{L}\p{N}/]/u.test(next) ? `${text} ${next}` : text + next;
  const text = blocks.map(wordsOf).reduce(join, "").trim();
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw new UsageError(`A prompt may have ${formatBytes(MAX_INPUT_BYTES)}.`);
  }
  const attachments = (await Promise.all(blocks.map(async (block) => (await attachmentOf(block)) ?? []))).flat();
  if (!text && attachments.length === 0) throw new UsageError("The prompt is empty.");
  return { text, attachments };
}
