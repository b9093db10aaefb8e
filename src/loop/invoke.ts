import { awaitable, untilAborted } from "../core/async.ts";
import { messageOf } from "../core/errors.ts";
import type { PendingCall } from "../core/hooks.ts";
import { textBlock } from "../core/messages.ts";
import { formatDuration } from "../core/text.ts";
import { errorResult, type ToolContext, type ToolResult } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import type { Workspace } from "../core/workspace.ts";
import type { Run } from "./run.ts";

/** Runs a tool. Gives nothing if the run was interrupted. Neither that nor a timeout waits for the tool. */
export function invoke(
  run: Run,
  { call, tool, input }: PendingCall,
  workspace: Workspace,
): Awaitable<ToolResult | undefined> {
  const timeoutMs = tool.timeoutMs ?? run.config.toolTimeoutMs ?? Infinity;
  const signal = timeoutMs === Infinity ? run.signal : AbortSignal.any([run.signal, AbortSignal.timeout(timeoutMs)]);
  const toolCallId = call.id;
  let open = true;
  const context: ToolContext = {
    toolCallId,
    workspace,
    signal,
    run,
    update(partialResult: string): void {
      if (open) void run.emit({ type: "tool_execution_update", toolCallId, toolName: call.name, partialResult });
    },
    emit: (event) => (open ? run.emit({ type: "user_event", toolCallId, event }) : undefined),
  };
  const returned = (output: ToolResult | string): ToolResult => {
    open = false;
    if (typeof output === "string") return { content: [textBlock(output)] };
    return Array.isArray(output?.content) ? output : errorResult(`${call.name} returned neither text nor content.`);
  };
  const threw = (error: unknown): ToolResult | undefined => {
    open = false;
    if (run.signal.aborted) return undefined;
    return errorResult(signal.aborted ? `Timed out after ${formatDuration(timeoutMs)}.` : messageOf(error));
  };
  try {
    signal.throwIfAborted();
    const running = awaitable(tool.run(input, context));
    const output = signal === run.signal ? run.waits.race(running) : untilAborted(running, signal);
    if (!(output instanceof Promise)) return returned(output);
    // A sub-agent's last events still belong inside its call.
    return output.then(returned, async (error: unknown) => {
      if (signal.aborted) await run.children.ended(signal);
      return threw(error);
    });
  } catch (error) {
    return threw(error);
  }
}
