import type { Ending } from "../core/events.ts";
import type { TurnRecord } from "../core/hooks.ts";
import { type AssistantMessage, type Message, toolCallsOf } from "../core/messages.ts";
import { usageOf } from "../core/usage.ts";
import { buildRequest, requestReply } from "./reply.ts";
import type { Run } from "./run.ts";
import { runToolCalls } from "./tool-calls.ts";

export interface TurnInput {
  /** Stored already, but with their events still to come. */
  unannounced: readonly Message[];
  queued(): readonly Message[];
}

/** One model call and its tools. Returns how the run would end, or nothing if the model has more to do. */
export async function takeTurn(run: Run, input: TurnInput): Promise<Ending | undefined> {
  const { turnIndex } = run;
  const started = performance.now();
  const record: TurnRecord = {
    usage: usageOf(),
    cost: 0,
    turnIndex,
    startedAt: Date.now(),
    durationMs: 0,
    modelMs: 0,
    toolMs: 0,
    modelCalls: 0,
    toolResults: [],
  };
  run.budget.startTurn();
  await run.emit({ type: "turn_start", turnIndex });

  const ending = await play(run, input, record).catch((error: unknown) => run.endingFor(error));
  await run.releaseMessages();

  await run.hooks.notify("afterEach", run);
  const { message, toolResults } = record;
  const { usage, cost } = run.budget.turnSpend;
  await run.emit({ type: "turn_end", turnIndex, message, toolResults, usage, cost });
  await run.hooks.notify("afterTurn", { history: run.history, usage, cost });
  Object.assign(record, run.budget.turnSpend, {
    durationMs: performance.now() - started,
    ending: firstOf(run, ending),
  });
  await run.hooks.notify("onTurnEnd", record);
  return firstOf(run, ending);
}

/** A failure stands even if a hook has asked for a stop since. */
function firstOf(run: Run, ending: Ending | undefined): Ending | undefined {
  const first = run.interruption ?? (ending?.error ? ending : (run.requestedEnding ?? ending));
  return first && run.masked(first);
}

async function play(run: Run, input: TurnInput, record: TurnRecord): Promise<Ending | undefined> {
  for (const message of input.unannounced) await run.announce(message);
  const queued = input.queued();
  for (const message of queued) await run.add(message);
  if (input.unannounced.length + queued.length > 0) await run.checkpoint("after_user_input");

  const request = await buildRequest(run);
  // Building the view may have paid for a summary.
  const overspent = run.budget.overspent();
  if (overspent) return overspent;

  const { message, failure } = await requestReply(run, request, record);
  record.message = message;
  if (failure) return failure;

  if (toolCallsOf(message).length === 0) return endingOf(message);
  await run.checkpoint("before_tool_calls");
  const toolsStarted = performance.now();
  const { results, ending } = await runToolCalls(run, message);
  record.toolMs = performance.now() - toolsStarted;
  for (const result of results) record.toolResults.push(await run.add(result));
  await run.checkpoint("after_tool_calls");
  return message.stopReason === "guardRail" ? endingOf(message) : ending;
}

function endingOf({ stopReason, errorMessage }: AssistantMessage): Ending | undefined {
  switch (stopReason) {
    case "paused":
    case "contextCompacted":
      return undefined;
    case "length":
      return { stopReason, error: { kind: "length", message: "The answer was cut off by the model's output limit." } };
    case "guardRail":
      return { stopReason, error: { kind: "refusal", message: errorMessage ?? "The model refused to answer." } };
    default:
      return { stopReason: "stop" };
  }
}
