import { basename, relative } from "node:path";
import { type InputBlock, textBlock } from "../core/messages.ts";
import { decodesExactly, NOT_UTF8_NOTE } from "../util/encoding.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { readUserInput, userText } from "../util/files.ts";

declare module "../settings/index.ts" {
  interface Settings {
    /** The prompt's text, if it has the form `/NAME ARGS`. A plugin with a command of that name runs it instead. */
    slashCommand?: string;
  }
}

/** More than any model's window holds. */
export const MAX_INPUT_BYTES = 20 * 1024 * 1024;

/** An image, or text marked with where it came from. Of a PDF or notebook, that is the text in it. */
export async function attachment(bytes: Uint8Array, name: string): Promise<InputBlock> {
  const [{ imageBlock }, { documentText }] = await Promise.all([
    import("../../tools/image.ts"),
    import("../../tools/document.ts"),
  ]);
  const file = new Blob([bytes]);
  const image = await imageBlock(file).catch((error: unknown) => {
    throw new UsageError(`${name}: ${messageOf(error)}`, { cause: error });
  });
  if (image) return image;
  const document = await documentText(file, name).catch((error: unknown) => {
    throw new UsageError(messageOf(error), { cause: error });
  });
  // A diff or a log may have one stray byte, which is no reason to refuse it.
  const note = document !== undefined || decodesExactly(bytes) ? "" : `\n${NOT_UTF8_NOTE}`;
  return textBlock(`<input name=${JSON.stringify(name)}>\n${document ?? userText(bytes, name)}${note}\n</input>`);
}

export function fileAttachments(paths: readonly string[], cwd: string, signal: AbortSignal): Promise<InputBlock[]> {
  return Promise.all(
    paths.map(async (path) =>
      attachment(await readUserInput(path, signal, MAX_INPUT_BYTES), relative(cwd, path) || basename(path)),
    ),
  );
}
