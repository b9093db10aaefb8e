import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { DisplayDetails } from "../src/core/tool.ts";
import { decodeFile } from "../src/util/encoding.ts";
import { clip, MAX_RESULT_BYTES } from "../src/util/text.ts";

const MAX_FILE_BYTES = 1024 * 1024;
/** Time grows with the square of this. Unlike a time limit, it gives the same result on every machine. */
const MAX_CHANGED_LINES = 1000;

/** A unified diff for people, if one can be had cheaply. `before` is undefined for a new file. */
export async function diffDetails(path: string, before: Blob | undefined, after: Blob): Promise<DisplayDetails> {
  if (Math.max(before?.size ?? 0, after.size) > MAX_FILE_BYTES) return {};
  const [oldText, newText] = [before ? decodeFile(await before.bytes()) : "", decodeFile(await after.bytes())];
  if (oldText === newText || oldText.includes("\0") || newText.includes("\0")) return {};
  const diff = createTwoFilesPatch(before ? path : "/dev/null", path, oldText, newText, undefined, undefined, {
    context: 3,
    headerOptions: FILE_HEADERS_ONLY,
    // Against nothing, the work is linear.
    maxEditLength: oldText && newText ? MAX_CHANGED_LINES : Infinity,
  });
  if (diff === undefined) return {};
  return { diff: diff.length > MAX_RESULT_BYTES ? `${clip(diff, MAX_RESULT_BYTES)}\n[... diff cut ...]\n` : diff };
}
