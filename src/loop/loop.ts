import { messageOf, UsageError } from "../core/errors.ts";
import { type Ending, OUTCOMES, type RunSummary } from "../core/events.ts";
import type { ChildRun, StoppingDecision } from "../core/hooks.ts";
import { fromSource, isSendable, type Message, promptMessages } from "../core/messages.ts";
import { modelName } from "../core/provider.ts";
import type { AgentContext, LoopConfig } from "./config.ts";
import { inheritedHooks } from "./hook-runner.ts";
import { completeAside } from "./reply.ts";
import { Run } from "./run.ts";
import { takeTurn, type TurnInput } from "./turn.ts";

/** Runs from the prompts to a stop, appending to the context. With no prompts it goes on from the history. */
export async function runLoop(
  prompts: readonly Message[],
  setup: { context: AgentContext; config: LoopConfig; parent?: Run },
): Promise<RunSummary> {
  using run = new Run({ ...setup, reentry: { complete: completeAside, runChild } });
  const input = prompts.length > 0 ? await run.hooks.call("onInput", prompts) : prompts;
  if (input.length === 0 && prompts.length > 0) {
    await run.events.open();
    return summarize(run, { stopReason: "stop" });
  }

  const unready = await prepare(run).catch((error: unknown) => run.endingFor(error));
  const { agentId } = run.config;
  await run.events.open({ type: "agent_start", agentId, model: modelName(run.model), parentLoopId: run.parentLoopId });
  const ending = unready ?? (await converse(run, input).catch((error: unknown) => run.endingFor(error)));

  const summary = summarize(run, ending);
  await run.hooks.call("onStop", summary);
  if (ending.stopReason === "aborted") await run.emit({ type: "run_cancelled" });
  await run.emit({ type: "agent_end", ...summary });
  return summary;
}

/** Throws unless the model could be called on this history with no new prompt. */
export function assertContinuable(history: readonly Message[]): void {
  const last = history.findLast(isSendable);
  if (!last) throw new UsageError("There is no conversation to continue. Give a prompt.");
  if (last.role === "assistant") throw new UsageError("The conversation ends with the model's reply. Give a prompt.");
}

async function prepare(run: Run): Promise<void> {
  if (run.budget.limitsCost && !run.model.cost) {
    throw new UsageError(`The price of ${modelName(run.model)} is unknown, so a cost limit could never stop the run.`);
  }
  if (run.config.first) await run.hooks.call("beforeAll", run);
  await run.config.setUp?.(run);
}

async function converse(run: Run, prompts: readonly Message[]): Promise<Ending> {
  const { steering, followUps } = run.config;
  const stored: Message[] = [];
  for (const prompt of prompts) stored.push(await run.writer.store(prompt));
  await run.hooks.call("onStart", run);

  const vetoable = run.hooks.has("beforeTurn");
  let input: TurnInput | undefined = { unannounced: stored, opening: run.config.opening };
  for (; ; run.turnIndex++) {
    // Asked again after the wait, in which a sub-agent that runs beside this one may have taken the last turn.
    const refusal = run.halt ?? (vetoable ? ((await vetoTurn(run)) ?? run.halt) : undefined);
    if (refusal) return refusal;

    const ending = await takeTurn(run, input);
    input = undefined;
    if (!ending) continue;
    if (OUTCOMES[ending.stopReason] !== "completed") return ending;

    run.requestedEnding = undefined;
    const decision = hasQueued(run, ending) ? undefined : await decideStopping(run, ending);
    if (decision && "fail" in decision) return decision.fail;
    if (decision) input = { opening: promptMessages(decision.continueWith).map(fromHook) };
    // A check such as a test suite takes long enough for more to be queued meanwhile.
    else if (!hasQueued(run, ending)) return run.requestedEnding ?? ending;
    else if (!steering?.pending) input = { followUps };
  }
}

function fromHook(message: Message): Message {
  return fromSource("hook", message);
}

function hasQueued({ config }: Run, ending: Ending): boolean {
  return ending.stopReason === "stop" && Boolean(config.steering?.pending || config.followUps?.pending);
}

async function vetoTurn(run: Run): Promise<Ending | undefined> {
  const veto = (message: string): Ending => ({ stopReason: "userStop", error: { kind: "hook", message } });
  try {
    for (const hook of run.hooks.of("beforeTurn")) {
      const allowed = await run.waits.race(hook({ history: run.history, turnIndex: run.turnIndex }, run));
      if (allowed === false) return veto("A beforeTurn hook ended the run.");
    }
    return undefined;
  } catch (error) {
    return run.interruption ?? veto(`A beforeTurn hook failed: ${messageOf(error)}`);
  }
}

async function decideStopping(run: Run, ending: Ending): Promise<StoppingDecision | undefined> {
  for (const hook of run.hooks.of("onStopping")) {
    const decision = await run.waits.race(hook(ending, run));
    run.signal.throwIfAborted();
    if (decision) return decision;
  }
  return undefined;
}

function summarize(run: Run, ending: Ending): RunSummary {
  return {
    ...run.masked(ending),
    outcome: OUTCOMES[ending.stopReason],
    messages: run.writer.added,
    ...run.spend,
    turns: run.budget.turns,
  };
}

async function runChild(parent: Run, child: ChildRun): Promise<RunSummary> {
  if (parent.parentLoopId) throw new UsageError("A sub-agent cannot start another.");
  const { provider, retry, toolStrategy, toolTimeoutMs, toolRetryLimit, streaming, cache, thinking } = parent.config;
  const config: LoopConfig = {
    ...{ provider, retry, toolStrategy, toolTimeoutMs, toolRetryLimit, streaming, cache, thinking },
    model: child.model ?? parent.model,
    secrets: parent.config.secrets,
    hooks: inheritedHooks(parent.config.hooks ?? []),
    limits: child.limits,
    workspace: child.workspace ?? parent.workspace,
    sessionId: parent.sessionId,
    loopId: `${parent.loopId}.${parent.children.next()}`,
    agentId: child.agentId,
    signal: AbortSignal.any([parent.signal, child.signal]),
    onEvent: child.onEvent,
  };
  const context: AgentContext = { systemPrompt: child.systemPrompt, messages: [], tools: child.tools };
  return runLoop(promptMessages(child.prompt), { context, config, parent });
}
