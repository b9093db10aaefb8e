import { messageOf } from "../core/errors.ts";
import type { GateDecision, PendingCall } from "../core/hooks.ts";
import { textOf, type ToolCall } from "../core/messages.ts";
import { clip } from "../core/text.ts";
import { errorResult, type ToolResult } from "../core/tool.ts";
import { invoke } from "./invoke.ts";
import { capResult, isTooLong } from "./result-cap.ts";
import type { Run } from "./run.ts";
import { parseArguments, type ResolvedCall } from "./tool-set.ts";

const SUMMARY_LENGTH = 500;

export interface CallOutcome {
  call: ToolCall;
  result: ToolResult;
  /** Only an attempted call counts toward the retry limit. */
  status: "attempted" | "denied" | "skipped";
}

/** Takes a call from its start event to its end event. With `skip`, that is its error and nothing runs. */
export async function executeCall(run: Run, resolved: ResolvedCall, skip?: string): Promise<CallOutcome> {
  const { call, tool } = resolved;
  const { id: toolCallId, name: toolName } = call;
  const detail = tool?.detail && resolved.problem === undefined && !skip ? await describe(run, resolved) : undefined;
  const starting = run.events.emit({
    type: "tool_execution_start",
    toolCallId,
    toolName,
    label: tool?.label ?? call.name,
    detail,
    args: call.arguments,
  });
  if (starting) await starting;

  let outcome: CallOutcome;
  if (skip) outcome = failed(call, "skipped", skip);
  else if (resolved.problem !== undefined) outcome = failed(call, "attempted", resolved.problem);
  else outcome = await gateAndRun(run, resolved);

  const text = textOf(outcome.result, "\n");
  if (isTooLong(text)) outcome.result = await capResult(outcome.result, run.workspace);
  const { result } = outcome;
  const closing = run.events.emit({
    type: "tool_execution_end",
    toolCallId,
    toolName,
    result,
    summary: clip(text, SUMMARY_LENGTH),
    isError: result.isError ?? false,
    denied: outcome.status === "denied",
  });
  if (closing) await closing;
  return outcome;
}

function failed(call: ToolCall, status: CallOutcome["status"], message: string): CallOutcome {
  return { call, result: errorResult(message), status };
}

async function describe(run: Run, { tool, input }: PendingCall): Promise<string | undefined> {
  try {
    return await run.waits.race(tool.detail?.(input));
  } catch {
    // Renderers then show the arguments, which is no reason to fail the call.
    return undefined;
  }
}

async function gateAndRun(run: Run, first: PendingCall): Promise<CallOutcome> {
  const { call, tool } = first;
  if (run.hooks.has("beforeTool")) await run.hooks.call("beforeTool", call);

  let pending = first;
  let workspace = run.workspace;
  try {
    for (const gate of run.hooks.of("gateTool")) {
      const deciding = gate(pending, run);
      const decision: GateDecision | void = deciding && (await run.waits.race(deciding));
      if (!decision) continue;
      if ("block" in decision) return failed(call, "denied", decision.block);
      workspace = decision.workspace ?? workspace;
      if (decision.arguments) {
        pending = {
          tool,
          call: { ...call, arguments: decision.arguments },
          input: await parseArguments(tool, decision.arguments),
        };
      }
    }
  } catch (error) {
    if (run.signal.aborted) return failed(call, "skipped", "Cancelled");
    return failed(call, "denied", `Blocked, because a check of this call failed: ${messageOf(error)}`);
  }

  let result = invoke(run, pending, workspace);
  if (result instanceof Promise) result = await result;
  if (!result) return failed(call, "skipped", "Cancelled");
  let ran = run.hooks.call("afterTool", { call: pending.call, tool, input: pending.input, result });
  if (ran instanceof Promise) ran = await ran;
  return { call, result: ran.result, status: "attempted" };
}
