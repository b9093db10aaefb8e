import { resolve } from "node:path";
import { streamModel } from "../../providers/registry.ts";
import { type ContextManager, manageContext } from "../context/index.ts";
import type { Notice } from "../core/events.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import { isSendable, type Message } from "../core/messages.ts";
import { runLoop } from "../loop/loop.ts";
import { checkLimits } from "../loop/options.ts";
import type { LoopState, Run, RunSetup } from "../loop/run.ts";
import { createSafety, type Safety } from "../safety/index.ts";
import { anySignal, untilAborted } from "../util/async.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { withoutUndefined } from "../util/types.ts";
import { lastWords, type RunResult } from "./agent-run.ts";
import { historyHooks, readHistory } from "./custom-history.ts";
import { type AgentOptions, checkOptions, type PromptOptions } from "./options.ts";
import { outputContract, type OutputOption, StructuredOutput } from "./structured-output.ts";
import { paragraphs } from "./system-prompt.ts";
import { Toolkit } from "./toolkit.ts";

/** What an agent keeps from run to run, but for its conversation. */
export interface AgentResources extends AsyncDisposable {
  safety: Safety;
  view: ContextManager;
  toolkit: Toolkit;
  /** Those that came up between runs. */
  notices: Notice[];
  /** Whether a run has started, and whether the toolboxes and prompt sections have been loaded. */
  started?: true;
  loaded?: true;
}

export interface AgentRunSetup<Output> extends Pick<RunSetup, "steering" | "followUps">, PromptOptions<Output> {
  options: AgentOptions;
  resources: AgentResources;
  state: AgentLoopState;
  /** They come after those of `options`. */
  hooks: readonly Hooks[];
  /** Gets the run once it is ready for notices and a change of model. */
  onRun?: (run: RunContext) => void;
  /** Throws for a history that the run cannot go on from. */
  checkHistory?(history: readonly Message[]): void;
}

export interface AgentLoopState extends LoopState {
  runs: number;
}

export function openResources(options: AgentOptions, onNotice: (notice: Notice) => void): AgentResources {
  checkOptions(options);
  const { cwd = process.cwd(), env = process.env, safety: given = {}, tools = [], hooks = [] } = options;
  const workspace = options.context?.workspace;
  const safety = "hooks" in given ? given : createSafety({ ...given, cwd: resolve(cwd), env, workspace });
  const declared = [...tools, ...hooks].flatMap(({ secrets = [] }) => secrets);
  for (const secret of [options.model.apiKey, ...declared]) if (secret) safety.addSecret(secret);
  const view = manageContext(options);
  const toolkit = new Toolkit([...tools, ...view.tools], safety.workspace, onNotice);
  async function dispose(): Promise<void> {
    // A workspace that the caller brought may be used again.
    await Promise.all([toolkit.dispose(), safety !== given && !workspace && safety.workspace.dispose()]);
    await options.renderer?.onSessionEnd?.();
  }
  return { safety, view, toolkit, notices: [], [Symbol.asyncDispose]: dispose };
}

export function newState(from: Omit<LoopState, "toolFailures">): AgentLoopState {
  return { ...from, toolFailures: new Map(), runs: 0 };
}

/** Throws unless the model could be called on this history with no new prompt. */
export function assertContinuable(history: readonly Message[]): void {
  const last = history.findLast(isSendable);
  if (!last) throw new UsageError("There is no conversation to continue. Give a prompt.");
  if (last.role === "assistant") throw new UsageError("The conversation ends with the model's reply. Give a prompt.");
}

/** One run of the loop, with compaction, structured output, storage and safety wired in as hooks. */
export function runAgent<Output>(
  prompts: readonly Message[],
  setup: AgentRunSetup<Output>,
): Promise<RunResult<Output>> {
  const { options, output = options.output as OutputOption<Output> | undefined } = setup;
  // Bad options throw here, and do not reject the result.
  checkLimits(setup.limits);
  const contract = output && outputContract(output);
  return runWith(prompts, setup, contract && new StructuredOutput(contract, options.model, output !== options.output));
}

async function runWith<Output>(
  prompts: readonly Message[],
  setup: AgentRunSetup<Output>,
  structured: StructuredOutput<Output> | undefined,
): Promise<RunResult<Output>> {
  const { options, state, signal } = setup;
  const { safety, view, toolkit } = setup.resources;
  const { context: { history } = {}, renderer, session } = options;
  const limits = { ...options.limits, ...withoutUndefined(setup.limits ?? {}) };
  toolkit.setRunTools(structured?.tools ?? []);
  using _runTools = { [Symbol.dispose]: () => toolkit.setRunTools([]) };

  // Awaited even with no history, so that no event comes before the caller has the run in hand.
  const stored = await (history && readHistory(history, anySignal(signal), limits.maxDurationMs));
  if (Array.isArray(stored)) state.messages = stored;
  if (!(stored instanceof Error)) setup.checkHistory?.(state.messages);

  const hooks = [
    ...view.hooks,
    structured?.hooks ?? {},
    history ? historyHooks(history) : {},
    session?.hooks ?? {},
    ...(options.hooks ?? []),
    { onEvent: renderer?.onEvent.bind(renderer) },
    ...setup.hooks,
    // Last, so that approval sees the call as it will run.
    safety.hooks,
  ];
  const summary = await runLoop(prompts, {
    ...setup,
    options: { ...options, limits, hooks },
    provider: streamModel,
    workspace: safety.workspace,
    masker: safety,
    loopId: nextLoopId(state),
    agentId: options.id ?? "phi",
    opening: structured?.opening,
    prepare: (run) => (stored instanceof Error ? Promise.reject(stored) : prepare(run, setup)),
  });
  await safety.afterRun();
  // The run's events are over, so a failure here is told at the start of the next.
  await Promise.try(() => renderer?.onRunEnd?.(summary)).catch((error: unknown) => {
    setup.resources.notices.push({ level: "warning", message: `The renderer failed: ${messageOf(error)}` });
  });
  if (!structured || summary.stopReason === "handoff") return { ...summary, text: lastWords(summary.messages) };
  return { ...summary, text: structured.accepted?.text ?? "", output: structured.accepted?.value };
}

/** Goes on counting where a resumed conversation left off. */
function nextLoopId(state: AgentLoopState): string {
  const lastLoopId = state.messages.findLast((message) => message.turnId)?.turnId?.loopId ?? "";
  state.runs = Math.max(state.runs, Number(lastLoopId.split(".")[1]) || 0) + 1;
  return `${state.sessionId}.${state.runs}`;
}

async function prepare(run: Run, { options, resources, onRun }: AgentRunSetup<unknown>): Promise<void> {
  if (!resources.started && run.history.length === 0) await run.hooks.call("beforeAll", run);
  resources.started = true;
  onRun?.(run);
  for (const { level, message } of resources.notices.splice(0)) run.notice(level, message);
  if (resources.loaded) return;
  const { promptSections = [], toolboxes = [] } = options;
  const tools = await untilAborted(Promise.all(toolboxes.map(async (toolbox) => toolbox())), run.signal);
  // Before the sections, which may depend on the tools. If one fails, namesakes are replaced at the next run.
  if (tools.length > 0) run.tools = [...run.tools, ...tools.flat()];
  const sections = await untilAborted(Promise.all(promptSections.map(async (section) => section(run))), run.signal);
  run.systemPrompt = resources.safety.mask(paragraphs(run.systemPrompt, ...sections));
  resources.loaded = true;
}
