import { untilAborted } from "../core/async.ts";
import { messageOf } from "../core/errors.ts";
import type { PendingCall } from "../core/hooks.ts";
import { textBlock, textOf, type ToolCall } from "../core/messages.ts";
import { clip, formatDuration } from "../core/text.ts";
import { errorResult, type Tool, type ToolResult } from "../core/tool.ts";
import { didYouMean } from "../core/validation.ts";
import type { Workspace } from "../core/workspace.ts";
import { replaced } from "./hook-runner.ts";
import { capResult, isTooLong } from "./result-cap.ts";
import type { Run } from "./run.ts";
import { parseArguments, toolSet } from "./tool-set.ts";

const SUMMARY_LENGTH = 500;

export type ResolvedCall = (PendingCall & { problem?: undefined }) | { call: ToolCall; tool?: Tool; problem: string };

export interface CallOutcome {
  call: ToolCall;
  result: ToolResult;
  /** Only an attempted call counts toward the retry limit. */
  status: "attempted" | "denied" | "skipped";
}

/** Finds the tool that a call really means, and checks the arguments. */
export async function resolveCall(run: Run, call: ToolCall, redirected: boolean = false): Promise<ResolvedCall> {
  const { byName } = toolSet(run.tools);
  const tool = byName.get(call.name);
  if (!tool || (redirected && tool.redirect)) {
    return { call, problem: `There is no tool named ${call.name}.${didYouMean(call.name, [...byName.keys()])}` };
  }
  if (call.invalid) return { call, tool, problem: `Not run: ${call.invalid}` };
  try {
    const input = await parseArguments(tool, call.arguments);
    return tool.redirect ? await resolveCall(run, { ...call, ...tool.redirect(input) }, true) : { call, tool, input };
  } catch (error) {
    return { call, tool, problem: `Invalid arguments for ${call.name}: ${messageOf(error)}` };
  }
}

/** Takes a call from its start event to its end event. With `skip`, that is its error and nothing runs. */
export async function executeCall(run: Run, resolved: ResolvedCall, skip?: string): Promise<CallOutcome> {
  const { call, tool } = resolved;
  const { id: toolCallId, name: toolName } = call;
  const detail = tool?.detail && resolved.problem === undefined && !skip ? await describe(run, resolved) : undefined;
  await run.emit({
    type: "tool_execution_start",
    toolCallId,
    toolName,
    label: tool?.label ?? call.name,
    detail,
    args: call.arguments,
  });

  let outcome: CallOutcome;
  if (skip) outcome = { call, result: errorResult(skip), status: "skipped" };
  else if (resolved.problem !== undefined) {
    outcome = { call, result: errorResult(resolved.problem), status: "attempted" };
  } else outcome = await gateAndRun(run, resolved);

  const text = textOf(outcome.result, "\n");
  if (isTooLong(text)) outcome.result = await capResult(outcome.result, run.workspace);
  const { result } = outcome;
  await run.emit({
    type: "tool_execution_end",
    toolCallId,
    toolName,
    result,
    summary: clip(text, SUMMARY_LENGTH),
    isError: result.isError ?? false,
    denied: outcome.status === "denied",
  });
  return outcome;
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
  const cancelled = (): CallOutcome => ({ call, result: errorResult("Cancelled"), status: "skipped" });
  await run.hooks.notify("beforeTool", call);

  let pending = first;
  let workspace = run.workspace;
  try {
    for (const gate of run.hooks.of("gateTool")) {
      const decision = await run.waits.race(gate(pending, run));
      if (!decision) continue;
      if ("block" in decision) return { call, result: errorResult(decision.block), status: "denied" };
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
    if (run.signal.aborted) return cancelled();
    return {
      call,
      result: errorResult(`Blocked, because a check of this call failed: ${messageOf(error)}`),
      status: "denied",
    };
  }

  let result = await invoke(run, pending, workspace);
  if (!result) return cancelled();
  for (const hook of run.hooks.of("afterTool")) {
    const input: PendingCall & { result: ToolResult } = { ...pending, result };
    result = replaced(result, await run.hooks.attempt("afterTool", () => hook(input, run)));
  }
  return { call, result, status: "attempted" };
}

/** Gives nothing if the run was interrupted. Neither that nor a timeout waits for the tool. */
async function invoke(
  run: Run,
  { call, tool, input }: PendingCall,
  workspace: Workspace,
): Promise<ToolResult | undefined> {
  const timeoutMs = tool.timeoutMs ?? run.config.toolTimeoutMs ?? Infinity;
  const signal = timeoutMs === Infinity ? run.signal : AbortSignal.any([run.signal, AbortSignal.timeout(timeoutMs)]);
  const toolCallId = call.id;
  let open = true;
  try {
    signal.throwIfAborted();
    const running = tool.run(input, {
      toolCallId,
      workspace,
      signal,
      run,
      update(partialResult: string): void {
        if (open) void run.emit({ type: "tool_execution_update", toolCallId, toolName: call.name, partialResult });
      },
      emit: (event) => (open ? run.emit({ type: "user_event", toolCallId, event }) : undefined),
    });
    const output = await (signal === run.signal ? run.waits.race(running) : untilAborted(running, signal));
    if (typeof output === "string") return { content: [textBlock(output)] };
    return Array.isArray(output?.content) ? output : errorResult(`${call.name} returned neither text nor content.`);
  } catch (error) {
    if (run.signal.aborted) return undefined;
    return errorResult(signal.aborted ? `Timed out after ${formatDuration(timeoutMs)}.` : messageOf(error));
  } finally {
    open = false;
  }
}
