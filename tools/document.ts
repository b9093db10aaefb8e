import { decodeFile } from "../src/util/encoding.ts";
import { messageOf, PhiError } from "../src/util/errors.ts";
import { asSentence, formatBytes } from "../src/util/text.ts";
import { isNotebookPath, notebookText } from "./notebook.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_PAGES = 2000;

async function pdfText(bytes: Uint8Array): Promise<string> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  // Its warnings would go to stdout, which holds the answer.
  const pdf = await getDocumentProxy(bytes, { verbosity: 0 });
  try {
    if (pdf.numPages > MAX_PAGES) throw new Error(`it has more than ${MAX_PAGES} pages`);
    const { text: pages } = await extractText(pdf);
    const blank = "[No text. The page may be scanned: turn it into an image, as pdftoppm does, and read that.]";
    return pages.map((text, index) => `[Page ${index + 1} of ${pages.length}]\n${text.trim() || blank}`).join("\n");
  } finally {
    await pdf.loadingTask.destroy();
  }
}

/** The text of a PDF or a notebook, or nothing if the file is neither. A damaged PDF is an error. */
export async function documentText(file: Blob, name: string): Promise<string | undefined> {
  const isPdf = (await file.slice(0, 5).text()) === "%PDF-";
  if (!isPdf && !isNotebookPath(name)) return undefined;
  try {
    if (file.size > MAX_BYTES) throw new Error(`it is larger than ${formatBytes(MAX_BYTES)}`);
    return isPdf ? await pdfText(await file.bytes()) : notebookText(decodeFile(await file.bytes()));
  } catch (error) {
    throw new PhiError("file", asSentence(`Cannot take the text from ${name}: ${messageOf(error)}`), { cause: error });
  }
}
