import { decodeFile } from "../src/util/encoding.ts";
import { MAX_EDITED_BYTES } from "./lines.ts";
import { isNotebookPath, notebookText } from "./notebook.ts";

/** The text of a notebook, or nothing if the file is none. */
export async function documentText(file: Blob, name: string): Promise<string | undefined> {
  return isNotebookPath(name) && file.size <= MAX_EDITED_BYTES
    ? notebookText(decodeFile(await file.bytes()))
    : undefined;
}
