import type { Ending } from "../core/events.ts";
import { type AssistantMessage, fromSource, type Message, toolCallsOf } from "../core/messages.ts";
import type { MessageSource } from "./config.ts";
import { requestReply } from "./reply.ts";
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { endingAfter, messageFor, runToolCalls } from "./tool-calls.ts";
import { TurnLog } from "./turn-log.ts";

/** What a turn begins with, ahead of any steering. */
export interface TurnInput {
  /** Stored already, but with their events still to come. */
  unannounced?: readonly Message[];
  opening?: readonly Message[];
  followUps?: MessageSource;
}

/**
 * One model call and its tools. Returns how the run would end, or nothing if the model has more to do.
 * Here and below, a step that seldom waits is awaited only when it does: a pause costs more than most steps.
 */
export async function takeTurn(run: Run, input?: TurnInput): Promise<Ending | undefined> {
  const { turnIndex, budget, hooks, events } = run;
  const log = new TurnLog(turnIndex, hooks.has("onTurnEnd"));
  budget.startTurn();
  const starting = events.emit({ type: "turn_start", turnIndex });
  if (starting) await starting;

  let ending: Ending | undefined;
  try {
    if (input || run.config.steering?.pending) await admit(run, input);
    ending = await play(run, log);
  } catch (error) {
    ending = run.endingFor(error);
  }
  for (const held of run.writer.release()) await run.writer.add(held);

  if (hooks.has("afterEach")) await hooks.call("afterEach", run);
  const { usage, cost } = budget.turnSpend;
  const { message, toolResults } = log;
  const closing = events.emit({ type: "turn_end", turnIndex, message, toolResults, usage, cost });
  if (closing) await closing;
  if (hooks.has("afterTurn")) await hooks.call("afterTurn", { history: run.history, usage, cost });
  if (log.timed) await hooks.call("onTurnEnd", log.record(budget.turnSpend, firstOf(run, ending)));
  return firstOf(run, ending);
}

/** A failure stands even if a hook has asked for a stop since. */
function firstOf(run: Run, ending: Ending | undefined): Ending | undefined {
  const first = run.interruption ?? (ending?.error ? ending : (run.requestedEnding ?? ending));
  return first && run.masked(first);
}

async function admit(run: Run, { unannounced = [], opening = [], followUps }: TurnInput = {}): Promise<void> {
  for (const message of unannounced) await run.writer.announce(message);
  const queued = [
    ...opening,
    ...(followUps?.take() ?? []).map((message) => fromSource("followUp", message)),
    ...(run.config.steering?.take() ?? []).map((message) => fromSource("steering", message)),
  ];
  for (const message of queued) await run.writer.add(message);
  if (run.config.checkpoints && unannounced.length + queued.length > 0) await run.checkpoint("after_user_input");
}

async function play(run: Run, log: TurnLog): Promise<Ending | undefined> {
  const { checkpoints } = run.config;
  let request = buildRequest(run);
  if (request instanceof Promise) request = await request;
  // Building the view may have paid for a summary.
  const overspent = run.budget.overspent();
  if (overspent) return overspent;

  if (checkpoints) await run.checkpoint("before_llm");
  const { message, failure } = await requestReply(run, request, log);
  log.message = message;
  if (failure) return failure;

  const calls = toolCallsOf(message);
  if (calls.length === 0) return endingOf(message);
  if (checkpoints) await run.checkpoint("before_tool_calls");
  const toolsStarted = log.now();
  const outcomes = await runToolCalls(run, calls, message.stopReason);
  log.toolMs = log.now() - toolsStarted;
  for (const outcome of outcomes) {
    const stored = run.writer.add(messageFor(outcome));
    log.toolResults.push(stored instanceof Promise ? await stored : stored);
  }
  const ending = endingAfter(run, outcomes);
  if (checkpoints) await run.checkpoint("after_tool_calls");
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
