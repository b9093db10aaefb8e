import { textBlock } from "../src/core/messages.ts";
import type { ToolContext, ToolResult } from "../src/core/tool.ts";
import { decodeFile, decodesExactly, encodeFile, encodingByBom } from "../src/util/encoding.ts";
import { formatBytes, plural } from "../src/util/text.ts";
import { parseObject } from "../src/util/types.ts";
import { diffDetails } from "./diff.ts";
import { MAX_EDITED_BYTES } from "./lines.ts";
import { openOrSuggest } from "./missing-file.ts";
import { isNotebookPath, replaceInNotebook } from "./notebook.ts";
import { type Replacement, replaceText } from "./replace.ts";
import { refuseReadMarks } from "./text-file.ts";

/** Replaces in UTF-8 bytes, and says where the first match was. */
function replaceIn(bytes: Buffer, replacement: Replacement): { after: Buffer; count: number; where: string } {
  const json = isNotebookPath(replacement.path) ? bytes.toString() : undefined;
  const inCells = json && replaceInNotebook(json, replacement);
  if (inCells) return { ...inCells, where: `cell ${inCells.cell}` };
  const { after, count, line } = replaceText(bytes, replacement);
  if (json && parseObject(json) && !parseObject(after.toString())) {
    throw new Error("old_text is in no one cell, and this change would leave the notebook's JSON broken.");
  }
  return { after, count, where: `line ${line}` };
}

export async function editFile(replacement: Replacement, context: ToolContext): Promise<ToolResult> {
  const { path, oldText, newText } = replacement;
  if (oldText === newText) throw new Error("old_text and new_text are the same, so nothing would change.");
  const { file } = await openOrSuggest(path, context);
  if (file.size > MAX_EDITED_BYTES) {
    throw new Error(`${path} is larger than ${formatBytes(MAX_EDITED_BYTES)}. Change it with a command such as sed.`);
  }
  const before = Buffer.from(await file.arrayBuffer());
  refuseReadMarks(newText, decodeFile(before), "new_text");

  const encoding = encodingByBom(before);
  const isUtf16 = encoding !== undefined && encoding !== "utf-8";
  if (isUtf16 && !decodesExactly(before)) throw new Error(`${path} is damaged UTF-16. Change it with a command.`);
  const replaced = replaceIn(isUtf16 ? Buffer.from(decodeFile(before)) : before, replacement);
  const after = isUtf16 ? encodeFile(replaced.after.toString(), encoding) : replaced.after;
  await context.workspace.write(path, after);
  return {
    content: [textBlock(`Replaced ${plural(replaced.count, "occurrence")} in ${path}, starting at ${replaced.where}`)],
    details: await diffDetails(path, new Blob([before]), new Blob([after])),
  };
}
