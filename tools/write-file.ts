import { basename, join, resolve } from "node:path";
import { textBlock, toolCallsOf } from "../src/core/messages.ts";
import type { ToolContext, ToolResult } from "../src/core/tool.ts";
import { decodeFile } from "../src/util/encoding.ts";
import { formatBytes, plural } from "../src/util/text.ts";
import { diffDetails } from "./diff.ts";
import { PATH_ALIASES } from "./habits.ts";
import { MAX_BODY_BYTES, MAX_EDITED_BYTES } from "./lines.ts";
import { refuseMisplaced } from "./missing-file.ts";
import { isNotebookPath, refuseNotebookWrite } from "./notebook.ts";
import { linesOf, refuseReadMarks, rewritten } from "./text-file.ts";

const MAX_SHOWN_LINES = 20;
const MAX_SHOWN_BYTES = 2048;

/** Whether the model has read all the file's `lines`, or wrote it itself. */
function wasSeen(path: string, lines: number, { run, workspace, toolCallId }: ToolContext): boolean {
  const isThisFile = (value: unknown): boolean =>
    typeof value === "string" && resolve(workspace.cwd, value) === resolve(workspace.cwd, path);
  const answered = new Set(
    run.history.flatMap((each) => (each.role === "toolResult" && !each.isError ? each.toolCallId : [])),
  );
  return run.history
    .flatMap((message) => (message.role === "assistant" ? toolCallsOf(message) : []))
    .filter(({ id, name }) => id !== toolCallId && answered.has(id) && (name === "read" || name === "write"))
    .some(
      ({ arguments: args }) =>
        Number(args.offset ?? 1) <= 1 &&
        Number(args.limit ?? lines) >= lines &&
        ["path", ...PATH_ALIASES].some((key) => isThisFile(args[key])),
    );
}

/** Says what a write took away, so that a model that meant to add a line can put the rest back. */
async function lossNote(path: string, before: Uint8Array, content: string, context: ToolContext): Promise<string> {
  const kept = new Set(linesOf(content));
  const old = linesOf(decodeFile(before));
  const lost = old.filter((line) => line.trim() && !kept.has(line));
  const replaced = `, in place of its ${plural(old.length, "line")}`;
  if (lost.length === 0) return replaced;
  // A long file is read in parts, so one read has not shown it.
  if (before.length < MAX_BODY_BYTES / 2 && wasSeen(path, old.length, context)) {
    return old.some((line) => line.trim() && kept.has(line)) ? replaced : `${replaced}, none of which is left`;
  }
  const { workspace } = context;
  const copy = join(workspace.tempDir(), `${crypto.randomUUID().slice(0, 8)}-${basename(path)}`);
  await workspace.write(copy, before);
  const fits = lost.length <= MAX_SHOWN_LINES && lost.join("\n").length <= MAX_SHOWN_BYTES;
  const gone = `${replaced}. The old content is in ${copy}\nIf you did not mean to remove ${plural(lost.length, "line")}`;
  return fits ? `${gone}, put back:\n${lost.join("\n")}` : `${gone}, restore them from there.`;
}

export async function writeText(path: string, content: string, context: ToolContext): Promise<ToolResult> {
  const { workspace } = context;
  const file = await workspace.read(path).catch(() => undefined);
  if (!file) await refuseMisplaced(path, context);
  if (file && file.size > MAX_EDITED_BYTES) {
    throw new Error(`${path} is larger than ${formatBytes(MAX_EDITED_BYTES)}. To replace it, remove it first.`);
  }
  const before = await file?.bytes();
  const old = before ? decodeFile(before) : "";
  refuseReadMarks(content, old, "content");
  if (isNotebookPath(path)) refuseNotebookWrite(old, content);

  const after = before ? rewritten(before, content, path) : Buffer.from(content);
  const note = before?.length ? await lossNote(path, before, content, context) : "";
  await workspace.write(path, after);
  return {
    content: [textBlock(`Wrote ${plural(linesOf(content).length, "line")} to ${path}${note}`)],
    details: await diffDetails(path, before && new Blob([before]), new Blob([after])),
  };
}
