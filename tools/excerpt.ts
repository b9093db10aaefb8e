import { isUtf8 } from "node:buffer";
import { NOT_UTF8_NOTE } from "../src/util/encoding.ts";
import { formatBytes, plural } from "../src/util/text.ts";
import { countOf, numbered, Page } from "./lines.ts";

const NEWLINE = 10;
const SNIFFED_BYTES = 8192;
/** Even if every byte is undecodable and grows to three, such a line fits in a result. */
const MAX_LINE_BYTES = 16 * 1024;

export interface ExcerptRequest {
  /** Names the file in errors. */
  path: string;
  offset: number;
  limit: number;
  signal: AbortSignal;
}

/** Numbered lines of a text file under a header. One pass, in flat memory, finds them and counts the rest. */
export async function excerpt(file: Blob, { path, offset, limit, signal }: ExcerptRequest): Promise<string> {
  if ((await file.slice(0, SNIFFED_BYTES).bytes()).includes(0)) {
    throw new Error(
      `${path} (${formatBytes(file.size)}) is binary, or UTF-16 with no BOM. ` +
        "Inspect it with a command such as file, od or iconv.",
    );
  }
  const page = new Page();
  const line = new PartialLine();
  let total = 0;
  let wanting = true;
  let unfinished = false;
  const finishLine = (): void => {
    wanting = page.add(numbered(++total, line.take(total === 1))) && page.lines.length < limit;
  };

  for await (const bytes of file.stream()) {
    signal.throwIfAborted();
    const chunk = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    unfinished = chunk.at(-1) !== NEWLINE;
    const totalAfter = total + countOf<number>(NEWLINE, chunk);
    for (let start = 0; wanting && totalAfter + 1 >= offset;) {
      const end = chunk.indexOf(NEWLINE, start);
      const wanted = total + 1 >= offset;
      if (wanted) line.add(chunk.subarray(start, end < 0 ? undefined : end));
      if (end < 0) break;
      if (wanted) finishLine();
      else total++;
      start = end + 1;
    }
    total = totalAfter;
  }
  if (unfinished && wanting && total + 1 >= offset) finishLine();
  else if (unfinished) total++;

  if (offset > Math.max(total, 1)) {
    throw new Error(`${path} has ${plural(total, "line")}; offset ${offset} is past its end.`);
  }
  const last = offset + page.lines.length - 1;
  const header = page.lines.length === total ? `[${plural(total, "line")}]` : `[Lines ${offset}-${last} of ${total}]`;
  const footer = last < total ? [`[Continue with offset=${last + 1}]`] : [];
  return [header, ...page.lines, ...footer, ...(line.undecodable ? [NOT_UTF8_NOTE] : [])].join("\n");
}

/** A line that may span chunks, of which only the start is kept. */
class PartialLine {
  /** Whether a line that was taken had bytes that are not UTF-8. */
  undecodable = false;
  readonly #start = Buffer.alloc(MAX_LINE_BYTES);
  #length = 0;

  add(part: Buffer): void {
    if (this.#length < MAX_LINE_BYTES) part.copy(this.#start, this.#length);
    this.#length += part.length;
  }

  take(isFirst: boolean): string {
    const length = this.#length;
    const cut = length > MAX_LINE_BYTES;
    this.#length = 0;
    // In stream mode the decoder holds back a character that the cut left unfinished.
    const decoder = new TextDecoder("utf-8", { ignoreBOM: !isFirst });
    const text = decoder.decode(this.#start.subarray(0, length), { stream: cut }).replaceAll("\0", "␀");
    this.undecodable ||= !cut && text.includes("\ufffd") && !isUtf8(this.#start.subarray(0, length));
    return cut ? `${text}[... line cut; it has ${length} bytes. Use bash to see the rest]` : text.replace(/\r$/, "");
  }
}
