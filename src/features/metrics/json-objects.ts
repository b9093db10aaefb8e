import { UsageError } from "../../util/errors.ts";
import { formatBytes } from "../../util/text.ts";
import { MAX_METRICS_BYTES } from "./parse.ts";

/**
 * The text of each object in a JSON array or a run of objects, however it is laid out. An export can be too large to
 * parse whole, so this only finds where each object ends.
 */
export async function* jsonObjects(chunks: AsyncIterable<string>, name: string): AsyncGenerator<string> {
  let [begun, depth, openLists] = ["", 0, 0];
  let [inString, escaped] = [false, false];
  for await (const chunk of chunks) {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at]!;
      if (inString) {
        inString = escaped || character !== '"';
        escaped = !escaped && character === "\\";
      } else if (character === "{") {
        if (depth++ === 0) start = at;
      } else if (depth > 0) {
        inString = character === '"';
        if (character !== "}" || --depth > 0) continue;
        yield begun + chunk.slice(start, at + 1);
        begun = "";
      } else if (character === "[" || character === "]") openLists += character === "[" ? 1 : -1;
      else if (!/[\s,]/.test(character)) {
        throw new UsageError(`${name} is not the JSON that phi metrics export writes, in UTF-8.`);
      }
    }
    if (depth > 0) begun += chunk.slice(start);
    if (begun.length > MAX_METRICS_BYTES) {
      throw new UsageError(`${name} has a record larger than ${formatBytes(MAX_METRICS_BYTES)}.`);
    }
  }
  if (depth > 0 || openLists !== 0) throw new UsageError(`${name} is cut short.`);
}
