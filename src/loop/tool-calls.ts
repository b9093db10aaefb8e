import pLimit from "p-limit";
import type { Ending } from "../core/events.ts";
import type { ReplyStopReason, ToolCall, ToolResultMessage } from "../core/messages.ts";
import { sortedJson } from "../util/types.ts";
import { type CallOutcome, executeCall } from "./execute-call.ts";
import type { ToolStrategy } from "./options.ts";
import { resolveCall, type ResolvedCall } from "./resolve-call.ts";
import type { Run } from "./run.ts";

/** Each may hold a process and several open files, of which macOS allows 256. */
const MAX_CALLS_AT_ONCE = 16;

const NOT_RUN: Partial<Record<ReplyStopReason, string>> = {
  length:
    "Not run: the reply hit the output limit, so this call may be cut off. Make fewer or smaller calls in one reply.",
  guardRail: "Not run: the provider stopped the reply.",
};

/** Runs a reply's calls, and gives exactly one outcome for each, in call order. */
export async function runToolCalls(
  run: Run,
  asked: readonly ToolCall[],
  replyStop: ReplyStopReason,
): Promise<CallOutcome[]> {
  const calls = await Promise.all(asked.map((call) => resolveCall(run.tools, call)));
  const outcomes: CallOutcome[] = [];
  const limit = pLimit(MAX_CALLS_AT_ONCE);
  const runnable = runnableCount(calls, replyStop);
  while (outcomes.length < calls.length) {
    const start = outcomes.length;
    const skip = start < runnable ? reasonToSkip(run, start > 0) : NOT_RUN[replyStop];
    const end = endOfWave(calls, start, run.options.toolStrategy);
    const wave = calls.slice(start, start < runnable ? Math.min(end, runnable) : end);
    outcomes.push(...(await Promise.all(wave.map((call) => limit(() => executeCall(run, call, skip))))));
  }
  return outcomes;
}

/** How these calls end the run, if they do. */
export function endingAfter(run: Run, outcomes: readonly CallOutcome[]): Ending | undefined {
  const stopReason = outcomes.find(({ result }) => result.stop)?.result.stop;
  return countFailures(run, outcomes) ?? (stopReason && { stopReason });
}

export function resultMessage({ call, result }: CallOutcome): ToolResultMessage {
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

/** In a reply that was cut off, each call but the last is whole. The first ones can run, as long as they only read. */
function runnableCount(calls: readonly ResolvedCall[], replyStop: ReplyStopReason): number {
  if (replyStop !== "length") return replyStop in NOT_RUN ? 0 : calls.length;
  return calls.findIndex(({ tool }, index) => !tool?.readOnly || index === calls.length - 1);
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
  return afterFirstWave && run.setup.steering?.pending ? "Skipped due to queued user message." : undefined;
}

function countFailures(run: Run, outcomes: readonly CallOutcome[]): Ending | undefined {
  const { toolFailures } = run.setup.state;
  const attempted = outcomes.filter(({ status }) => status === "attempted");
  // Identical calls in one reply count once: the model has not yet seen either fail.
  const distinct = new Map(attempted.map((outcome) => [callKey(outcome.call), outcome]));
  let ending: Ending | undefined;
  for (const [key, { call, result }] of distinct) {
    const failures = result.isError ? (toolFailures.get(key) ?? 0) + 1 : 0;
    if (failures > 0) toolFailures.set(key, failures);
    else toolFailures.delete(key);
    if (failures > (run.options.toolRetryLimit ?? 3)) {
      const message = `The same ${call.name} call failed ${failures} times.`;
      ending ??= { stopReason: "toolRetryLimit", error: { kind: "tool", message } };
    }
  }
  return ending;
}

function callKey(call: ToolCall): string {
  return `${call.name}:${Bun.hash(sortedJson(call.arguments))}`;
}
