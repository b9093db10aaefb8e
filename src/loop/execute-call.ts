import { join } from "node:path";
import type { PendingCall } from "../core/hooks.ts";
import { textBlock, textOf, type ToolCall } from "../core/messages.ts";
import { errorResult, type ToolContext, type ToolResult } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";
import { anySignal, untilAborted } from "../util/async.ts";
import { messageOf } from "../util/errors.ts";
import { clip, type CutText, formatDuration, joinEnds, MAX_RESULT_BYTES, MAX_SPILL_BYTES } from "../util/text.ts";
import { parseToolInput, type ResolvedCall } from "./resolve-call.ts";
import type { Run } from "./run.ts";

const SUMMARY_LENGTH = 500;
/** Of each end of a long result. It leaves room for the marker between them. */
const END_BYTES = (MAX_RESULT_BYTES - 1024) / 2;

export interface CallOutcome {
  call: ToolCall;
  result: ToolResult;
  /** Only an attempted call counts toward the retry limit. */
  status: "attempted" | "denied" | "skipped";
}

/** Takes a call from its start event to its end event. With `skip`, that is its error and nothing runs. */
export async function executeCall(run: Run, resolved: ResolvedCall, skip?: string): Promise<CallOutcome> {
  const { call, tool } = resolved;
  const names = { toolCallId: call.id, toolName: call.name };
  const detail = resolved.problem === undefined && !skip ? await describe(run, resolved) : undefined;
  await run.emit({
    type: "tool_execution_start",
    ...names,
    label: tool?.label ?? call.name,
    detail,
    args: call.arguments,
  });

  let outcome: CallOutcome;
  if (skip) outcome = failed(call, "skipped", skip);
  else if (resolved.problem !== undefined) outcome = failed(call, "attempted", resolved.problem);
  else outcome = await gateAndRun(run, resolved);

  // Masked first: a cut could split a secret, and the file of a long result must not hold one.
  const masked = run.setup.masker.maskData(outcome.result);
  const result = await capResult(masked, run.workspace);
  await run.emit({
    type: "tool_execution_end",
    ...names,
    result,
    summary: clip(textOf(masked, "\n"), SUMMARY_LENGTH),
    isError: result.isError ?? false,
    denied: outcome.status === "denied",
  });
  return { ...outcome, result };
}

function failed(call: ToolCall, status: CallOutcome["status"], message: string): CallOutcome {
  return { call, result: errorResult(message), status };
}

/** If this fails, renderers show the arguments, which is no reason to fail the call. */
function describe(run: Run, { tool, input }: PendingCall): Promise<string | undefined> {
  const detail = Promise.try(() => tool.detail?.(input));
  return untilAborted(detail, run.signal).catch(() => undefined);
}

async function gateAndRun(run: Run, pending: PendingCall): Promise<CallOutcome> {
  const { call, tool } = pending;
  await run.hooks.call("beforeTool", call);

  let workspace = run.workspace;
  try {
    for (const gate of run.hooks.of("gateTool")) {
      const decision = await untilAborted(gate(pending, run), run.signal);
      if (!decision) continue;
      if ("block" in decision) return failed(call, "denied", decision.block);
      const { arguments: args } = decision;
      if (args) pending = { tool, call: { ...call, arguments: args }, input: await parseToolInput(tool, args) };
      workspace = decision.workspace ?? workspace;
    }
  } catch (error) {
    if (run.signal.aborted) return failed(call, "skipped", "Cancelled");
    return failed(call, "denied", `Blocked, because a check of this call failed: ${messageOf(error)}`);
  }

  const returned = await invoke(run, pending, workspace);
  if (!returned) return failed(call, "skipped", "Cancelled");
  const { result } = await run.hooks.call("afterTool", { ...pending, result: returned });
  return { call, result, status: "attempted" };
}

/** Returns nothing if the run was aborted. Neither that nor a timeout waits for the tool. */
async function invoke(run: Run, pending: PendingCall, workspace: Workspace): Promise<ToolResult | undefined> {
  const { call, tool, input } = pending;
  const { id: toolCallId, name: toolName } = call;
  const timeoutMs = tool.timeoutMs ?? run.options.toolTimeoutMs ?? Infinity;
  const signal = timeoutMs === Infinity ? run.signal : anySignal(run.signal, AbortSignal.timeout(timeoutMs));
  // What it still holds back at the end is dropped, as the result has it.
  const updates = run.setup.masker.maskStream();
  let open = true;
  const context: ToolContext = {
    toolCallId,
    workspace,
    signal,
    run,
    update(text) {
      if (open) {
        void run.emit({ type: "tool_execution_update", toolCallId, toolName, partialResult: updates.push(text) });
      }
    },
    emit: (event) => (open ? run.emit({ type: "user_event", toolCallId, event }) : undefined),
  };
  try {
    signal.throwIfAborted();
    const output = await untilAborted(tool.run(input, context), signal);
    if (typeof output === "string") return { content: [textBlock(output)] };
    return Array.isArray(output?.content) ? output : errorResult(`${toolName} returned neither text nor content.`);
  } catch (error) {
    if (!signal.aborted) return errorResult(messageOf(error));
    // A sub-agent's last events still belong inside its call.
    await Promise.allSettled(run.children.filter((child) => child.signal === signal).map(({ ended }) => ended));
    return run.signal.aborted ? undefined : errorResult(`Timed out after ${formatDuration(timeoutMs)}.`);
  } finally {
    open = false;
  }
}

/** Cuts long result text to its two ends, and saves it where the model can search it. */
async function capResult(result: ToolResult, workspace: Workspace): Promise<ToolResult> {
  const text = textOf(result, "\n");
  if (Buffer.byteLength(text) <= MAX_RESULT_BYTES) return result;
  const bytes = Buffer.from(text);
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
