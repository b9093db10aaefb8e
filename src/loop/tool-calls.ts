import type { Ending } from "../core/events.ts";
import { type ReplyStopReason, type ToolCall, type ToolResultMessage } from "../core/messages.ts";
import { sortedJson } from "../core/types.ts";
import type { ToolStrategy } from "./config.ts";
import type { Run } from "./run.ts";
import { type CallOutcome, executeCall } from "./tool-call.ts";
import { type ResolvedCall, resolveCall, toolSet } from "./tool-set.ts";

const NOT_RUN: Partial<Record<ReplyStopReason, string>> = {
  length: "Not run: the reply hit the output limit, so this call may be cut off. Send less at a time.",
  guardRail: "Not run: the provider stopped the reply.",
};

/** Runs a reply's calls, and gives exactly one outcome for each, in call order. */
export async function runToolCalls(
  run: Run,
  asked: readonly ToolCall[],
  replyStop: ReplyStopReason,
): Promise<CallOutcome[]> {
  const calls: ResolvedCall[] = [];
  for (const call of asked) {
    const resolved = resolveCall(toolSet(run.tools), call);
    calls.push(resolved instanceof Promise ? await resolved : resolved);
  }

  const outcomes: CallOutcome[] = [];
  while (outcomes.length < calls.length) {
    const skip = NOT_RUN[replyStop] ?? reasonToSkip(run, outcomes.length > 0);
    const start = outcomes.length;
    const end = endOfWave(calls, start, run.config.toolStrategy);
    if (end === start + 1) outcomes.push(await executeCall(run, calls[start]!, skip));
    else outcomes.push(...(await executeAll(run, calls.slice(start, end), skip)));
  }
  return outcomes;
}

/** How these calls end the run, if they do. */
export function endingAfter(run: Run, outcomes: readonly CallOutcome[]): Ending | undefined {
  const stopReason = outcomes.find(({ result }) => result.stop)?.result.stop;
  return countFailures(run, outcomes) ?? (stopReason && { stopReason });
}

function executeAll(run: Run, wave: readonly ResolvedCall[], skip?: string): Promise<CallOutcome[]> {
  return Promise.all(wave.map((call) => executeCall(run, call, skip)));
}

export function messageFor({ call, result }: CallOutcome): ToolResultMessage {
  return {
    role: "toolResult",
    toolCallId: call.id,
    toolName: call.name,
    content: result.content,
    isError: result.isError ?? false,
    details: result.details,
    timestamp: Date.now(),
  };
}

/** Neighbouring read-only calls run together; any other call runs alone, so that no write races with anything. */
function endOfWave(calls: readonly ResolvedCall[], start: number, strategy: ToolStrategy = "parallel"): number {
  const size = typeof strategy === "object" ? strategy.batched : strategy === "parallel" ? Infinity : 1;
  let end = start + 1;
  while (end - start < size && end < calls.length && calls[start]!.tool?.readOnly && calls[end]!.tool?.readOnly) end++;
  return end;
}

function reasonToSkip(run: Run, afterFirstWave: boolean): string | undefined {
  if (run.signal.aborted) return "Cancelled";
  if (run.requestedEnding) return "Skipped because the run is ending.";
  return afterFirstWave && run.config.steering?.pending ? "Skipped due to queued user message." : undefined;
}

function countFailures(run: Run, outcomes: readonly CallOutcome[]): Ending | undefined {
  const { toolFailures, config } = run;
  let counted: Set<string> | undefined;
  let ending: Ending | undefined;
  for (const { call, result, status } of outcomes) {
    if (status !== "attempted" || (!result.isError && toolFailures.size === 0)) continue;
    const key = failureKey(call);
    // Twins in one reply are one try: the model has not yet seen either fail.
    if (counted?.has(key)) continue;
    (counted ??= new Set()).add(key);
    const failures = result.isError ? (toolFailures.get(key) ?? 0) + 1 : 0;
    if (failures > 0) toolFailures.set(key, failures);
    else toolFailures.delete(key);
    if (failures > (config.toolRetryLimit ?? 3)) {
      const message = `The same ${call.name} call failed ${failures} times.`;
      ending ??= { stopReason: "toolRetryLimit", error: { kind: "tool", message } };
    }
  }
  return ending;
}

function failureKey(call: ToolCall): string {
  return `${call.name}:${Bun.hash(sortedJson(call.arguments))}`;
}
