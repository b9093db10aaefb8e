import type { Ending } from "../core/events.ts";
import type { TurnRecord } from "../core/hooks.ts";
import { type AssistantMessage, fromSource, type Message, toolCallsOf } from "../core/messages.ts";
import type { Spend } from "../core/usage.ts";
import { buildRequest, streamReply } from "./reply.ts";
import type { MessageQueue, Run } from "./run.ts";
import { endingAfter, resultMessage, runToolCalls } from "./tool-calls.ts";

/** What a turn begins with, ahead of any steering. */
export interface TurnInput {
  /** Already in the history, with their events still to come. */
  stored?: readonly Message[];
  messages?: readonly Message[];
  followUps?: MessageQueue;
}

type TurnLog = Omit<TurnRecord, keyof Spend | "durationMs" | "ending">;

/** One model call and its tool calls. Returns how the run would end, or nothing if the model has more to do. */
export async function runTurn(run: Run, input: TurnInput): Promise<Ending | undefined> {
  const { turnIndex, budget, hooks } = run;
  const started = performance.now();
  const log: TurnLog = { turnIndex, startedAt: Date.now(), modelMs: 0, toolMs: 0, modelCalls: 0, toolResults: [] };
  budget.startTurn();
  await run.emit({ type: "turn_start", turnIndex });

  let ending: Ending | undefined;
  try {
    await appendInput(run, input);
    ending = await replyAndRunTools(run, log);
  } catch (error) {
    ending = run.endingFor(error);
  }
  const { deferred = [] } = run;
  run.deferred = undefined;
  for (const message of deferred) await run.append(message);

  // A failure stands even if a hook has asked for a stop since.
  const finalEnding = (): Ending | undefined =>
    run.setup.masker.maskData(run.interruption ?? (ending?.error ? ending : (run.requestedEnding ?? ending)));
  await hooks.call("afterEach", run);
  const spend = budget.turnSpend;
  await run.emit({ type: "turn_end", turnIndex, message: log.message, toolResults: log.toolResults, ...spend });
  await hooks.call("afterTurn", { history: run.history, ...spend });
  const durationMs = performance.now() - started;
  await hooks.call("onTurnEnd", { ...log, ...budget.turnSpend, durationMs, ending: finalEnding() });
  return finalEnding();
}

async function appendInput(run: Run, { stored = [], messages = [], followUps }: TurnInput): Promise<void> {
  for (const message of stored) await run.announce(message);
  const queued = [
    ...messages,
    ...(followUps?.take() ?? []).map((message) => fromSource("followUp", message)),
    ...(run.setup.steering?.take() ?? []).map((message) => fromSource("steering", message)),
  ];
  for (const message of queued) await run.announce(await run.store(message));
  if (stored.length + queued.length > 0) await run.checkpoint("after_user_input");
}

async function replyAndRunTools(run: Run, log: TurnLog): Promise<Ending | undefined> {
  const request = await buildRequest(run);
  // Building the view may have paid for a summary.
  const overspent = run.budget.overspent();
  if (overspent) return overspent;

  await run.checkpoint("before_llm");
  const { reply, failure } = await streamReply(run, request, log);
  run.deferred = [];
  const message = (log.message = await run.store(reply));
  await run.emit({ type: "message_end", message });
  if (failure) return failure;

  const calls = toolCallsOf(message);
  if (calls.length === 0) return endingOf(message);
  await run.checkpoint("before_tool_calls");
  const toolsStarted = performance.now();
  const outcomes = await runToolCalls(run, calls, message.stopReason);
  log.toolMs = performance.now() - toolsStarted;
  for (const outcome of outcomes) log.toolResults.push(await run.announce(await run.store(resultMessage(outcome))));
  const ending = endingAfter(run, outcomes);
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
