import type { Ending } from "../core/events.ts";
import { type AssistantMessage, type ToolCall, toolCallsOf, type ToolResultMessage } from "../core/messages.ts";
import { isObject } from "../core/types.ts";
import type { ToolStrategy } from "./config.ts";
import type { Run } from "./run.ts";
import { type CallOutcome, executeCall, type ResolvedCall, resolveCall } from "./tool-call.ts";

const NOT_RUN: Partial<Record<AssistantMessage["stopReason"], string>> = {
  length: "Not run: the reply hit the output limit, so this call may be cut off. Send less at a time.",
  guardRail: "Not run: the provider stopped the reply.",
};

/** Runs a reply's calls, and gives exactly one result for each, in call order. */
export async function runToolCalls(
  run: Run,
  reply: AssistantMessage,
): Promise<{ results: ToolResultMessage[]; ending?: Ending }> {
  const calls: ResolvedCall[] = [];
  for (const call of toolCallsOf(reply)) calls.push(await resolveCall(run, call));

  const outcomes: CallOutcome[] = [];
  for (const wave of waves(calls, run.config.toolStrategy)) {
    const skip = NOT_RUN[reply.stopReason] ?? reasonToSkip(run, outcomes.length > 0);
    outcomes.push(...(await Promise.all(wave.map((call) => executeCall(run, call, skip)))));
  }

  const results = outcomes.map(({ call, result }): ToolResultMessage => ({
    role: "toolResult",
    toolCallId: call.id,
    toolName: call.name,
    content: result.content,
    isError: result.isError ?? false,
    details: result.details,
    timestamp: Date.now(),
  }));
  const stopReason = outcomes.find(({ result }) => result.stop)?.result.stop;
  return { results, ending: countFailures(run, outcomes) ?? (stopReason && { stopReason }) };
}

/** Neighbouring read-only calls run together; any other call runs alone, so that no write races with anything. */
function waves(calls: readonly ResolvedCall[], strategy: ToolStrategy = "parallel"): ResolvedCall[][] {
  const size = typeof strategy === "object" ? strategy.batched : strategy === "parallel" ? Infinity : 1;
  const all: ResolvedCall[][] = [];
  for (const call of calls) {
    const wave = all.at(-1);
    if (wave && wave.length < size && wave[0]?.tool?.readOnly && call.tool?.readOnly) wave.push(call);
    else all.push([call]);
  }
  return all;
}

function reasonToSkip(run: Run, afterFirstWave: boolean): string | undefined {
  if (run.signal.aborted) return "Cancelled";
  if (run.requestedEnding) return "Skipped because the run is ending.";
  return afterFirstWave && run.config.steering?.pending ? "Skipped due to queued user message." : undefined;
}

function countFailures(run: Run, outcomes: readonly CallOutcome[]): Ending | undefined {
  const { toolFailures, config } = run;
  const counted = new Set<string>();
  let ending: Ending | undefined;
  for (const { call, result, status } of outcomes) {
    if (status !== "attempted" || (!result.isError && toolFailures.size === 0)) continue;
    const key = failureKey(call);
    // Twins in one reply are one try: the model has not yet seen either fail.
    if (counted.has(key)) continue;
    counted.add(key);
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
  const sortKeys = (_key: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return `${call.name}:${Bun.hash(JSON.stringify(call.arguments, sortKeys))}`;
}
