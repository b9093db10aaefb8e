import { join } from "node:path";
import { textBlock, textOf } from "../core/messages.ts";
import { type CutText, joinEnds, MAX_RESULT_BYTES, MAX_SPILL_BYTES } from "../core/text.ts";
import type { ToolResult } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";

/** Leaves room for the marker between the two ends. */
const END_BYTES = (MAX_RESULT_BYTES - 1024) / 2;

export function isTooLong(text: string): boolean {
  return text.length > MAX_RESULT_BYTES / 3 && Buffer.byteLength(text) > MAX_RESULT_BYTES;
}

/** Cuts long result text to its two ends, and saves it where the model can search it. */
export async function capResult(result: ToolResult, workspace: Workspace): Promise<ToolResult> {
  const bytes = Buffer.from(textOf(result, "\n"));
  const cut = joinEnds({
    head: bytes.subarray(0, END_BYTES),
    tail: bytes.subarray(-END_BYTES),
    totalBytes: bytes.length,
    // With no room on disk the two ends are still an answer.
    spill: await spill(bytes.subarray(0, MAX_SPILL_BYTES), workspace).catch(() => undefined),
  });
  return { ...result, content: [textBlock(cut), ...result.content.filter((block) => block.type !== "text")] };
}

async function spill(bytes: Uint8Array, workspace: Workspace): Promise<CutText["spill"]> {
  const path = join(workspace.tempDir(), `result-${crypto.randomUUID().slice(0, 8)}.txt`);
  await workspace.write(path, bytes);
  return { path, bytes: bytes.length };
}
