import { type Ending, OUTCOMES, type RunSummary } from "../core/events.ts";
import type { ChildRun, SideRequest, StoppingDecision } from "../core/hooks.ts";
import { type AssistantMessage, fromSource, type Message, promptMessages } from "../core/messages.ts";
import { modelName } from "../core/provider.ts";
import { anySignal, untilAborted } from "../util/async.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { inheritedHooks } from "./hooks.ts";
import { completeAside } from "./reply.ts";
import { Run, type RunSetup } from "./run.ts";
import { runTurn, type TurnInput } from "./turn.ts";

/** Runs from the prompts to a stop, appending to the state. With no prompts it goes on from the history. */
export async function runLoop(prompts: readonly Message[], setup: RunSetup): Promise<RunSummary> {
  using run = new LoopRun(setup);
  const input = prompts.length > 0 ? await run.hooks.call("onInput", prompts) : prompts;
  if (input.length === 0 && prompts.length > 0) {
    await run.startEvents();
    return summarize(run, { stopReason: "stop" });
  }

  const failed = (error: unknown): Ending => run.endingFor(error);
  const unprepared = await prepare(run).catch(failed);
  const { parentLoopId } = run;
  await run.startEvents({ type: "agent_start", agentId: setup.agentId, model: modelName(run.model), parentLoopId });
  const ending = unprepared ?? (await loop(run, input).catch(failed));

  const summary = summarize(run, ending);
  await run.hooks.call("onStop", summary);
  if (ending.stopReason === "aborted") await run.emit({ type: "run_cancelled" });
  await run.emit({ type: "agent_end", ...summary });
  return summary;
}

async function prepare(run: Run): Promise<void> {
  if (run.budget.limitsCost && !run.model.cost) {
    throw new UsageError(`The price of ${modelName(run.model)} is unknown, so a cost limit could never stop the run.`);
  }
  await run.setup.prepare?.(run);
}

async function loop(run: Run, prompts: readonly Message[]): Promise<Ending> {
  const { steering, followUps, opening } = run.setup;
  const halt = (): Ending | undefined => run.interruption ?? run.requestedEnding ?? run.budget.exhausted();
  const stored: Message[] = [];
  for (const prompt of prompts) stored.push(await run.store(prompt));
  await run.hooks.call("onStart", run);

  let input: TurnInput = { stored, messages: opening };
  for (; ; run.turnIndex++) {
    // Checked again after the hooks, during which a parallel sub-agent may have taken the last turn.
    const refusal = halt() ?? (await vetoTurn(run)) ?? halt();
    if (refusal) return refusal;

    const ending = await runTurn(run, input);
    input = {};
    if (!ending) continue;
    if (OUTCOMES[ending.stopReason] !== "completed") return ending;

    run.requestedEnding = undefined;
    const hasQueued = (): boolean => ending.stopReason === "stop" && Boolean(steering?.pending || followUps?.pending);
    const decision = hasQueued() ? undefined : await decideStopping(run, ending);
    if (decision && "fail" in decision) return decision.fail;
    if (decision) input = { messages: promptMessages(decision.continueWith).map((each) => fromSource("hook", each)) };
    // A check such as a test suite takes long enough for more to be queued meanwhile.
    else if (!hasQueued()) return run.requestedEnding ?? ending;
    else if (!steering?.pending) input = { followUps };
  }
}

async function vetoTurn(run: Run): Promise<Ending | undefined> {
  const veto = (message: string): Ending => ({ stopReason: "userStop", error: { kind: "hook", message } });
  try {
    for (const hook of run.hooks.of("beforeTurn")) {
      const allowed = await untilAborted(hook({ history: run.history, turnIndex: run.turnIndex }, run), run.signal);
      if (allowed === false) return veto("A beforeTurn hook ended the run.");
    }
  } catch (error) {
    return run.interruption ?? veto(`A beforeTurn hook failed: ${messageOf(error)}`);
  }
}

async function decideStopping(run: Run, ending: Ending): Promise<StoppingDecision | undefined> {
  for (const hook of run.hooks.of("onStopping")) {
    const decision = await untilAborted(hook(ending, run), run.signal);
    run.signal.throwIfAborted();
    if (decision) return decision;
  }
}

function summarize(run: Run, ending: Ending): RunSummary {
  const { added: messages, budget, setup } = run;
  const outcome = OUTCOMES[ending.stopReason];
  return { ...setup.masker.maskData(ending), outcome, messages, ...budget.spend, turns: budget.turns };
}

/** Adds the two ways in which hooks and tools re-enter the loop. */
class LoopRun extends Run {
  complete(request: SideRequest): Promise<AssistantMessage> {
    return completeAside(this, request);
  }

  async runChild(child: ChildRun): Promise<RunSummary> {
    if (this.parentLoopId) throw new UsageError("A sub-agent cannot start another.");
    const { agentId, systemPrompt, tools, limits, model = this.model, workspace = this.workspace } = child;
    const hooks = [...inheritedHooks(this.options.hooks ?? []), { onEvent: child.onEvent }];
    const ended = runLoop(promptMessages(child.prompt), {
      state: { sessionId: this.sessionId, systemPrompt, messages: [], toolkit: { tools }, toolFailures: new Map() },
      options: { ...this.options, model, limits, hooks, checkpoints: false },
      provider: this.setup.provider,
      masker: this.setup.masker,
      workspace,
      agentId,
      loopId: `${this.loopId}.${this.children.length + 1}`,
      signal: anySignal(this.signal, child.signal),
      parent: this,
    });
    this.children.push({ signal: child.signal, ended });
    return ended;
  }
}
