import { MAX_RESULT_BYTES } from "../src/util/text.ts";

/** Leaves room in a result for a header and a closing note. */
export const MAX_BODY_BYTES = MAX_RESULT_BYTES - 1024;

/** The largest file that is held in memory whole, to be changed or decoded. */
export const MAX_EDITED_BYTES = 64 * 1024 * 1024;

export function numbered(line: number, text: string): string {
  return `${String(line).padStart(4)} | ${text}`;
}

export function countOf<Part>(part: Part, whole: { indexOf(part: Part, from?: number): number }): number {
  let count = 0;
  for (let at = whole.indexOf(part); at >= 0; at = whole.indexOf(part, at + 1)) count++;
  return count;
}

/** Lines for one result, which takes no more once one did not fit. */
export class Page {
  readonly lines: string[] = [];
  #bytes = 0;

  add(line: string): boolean {
    this.#bytes += Buffer.byteLength(line) + 1;
    if (this.#bytes > MAX_BODY_BYTES) return false;
    this.lines.push(line);
    return true;
  }
}
