import { basename, relative } from "node:path";
import { type InputBlock, textBlock } from "../core/messages.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { readUserInput, userText } from "../util/files.ts";

/** More than any model's window holds. */
export const MAX_INPUT_BYTES = 20 * 1024 * 1024;

/** An image, or text marked with where it came from. */
export async function attachment(bytes: Uint8Array, name: string): Promise<InputBlock> {
  const { imageBlock } = await import("../../tools/image.ts");
  const image = await imageBlock(new Blob([bytes])).catch((error: unknown) => {
    throw new UsageError(`${name}: ${messageOf(error)}`, { cause: error });
  });
  return image ?? textBlock(`<input name=${JSON.stringify(name)}>\n${userText(bytes, name)}\n</input>`);
}

export function fileAttachments(paths: readonly string[], cwd: string, signal: AbortSignal): Promise<InputBlock[]> {
  return Promise.all(
    paths.map(async (path) =>
      attachment(await readUserInput(path, signal, MAX_INPUT_BYTES), relative(cwd, path) || basename(path)),
    ),
  );
}
