import { resolve } from "node:path";
import { streamModel } from "../../providers/index.ts";
import { type ContextManager, manageContext } from "../context/index.ts";
import { once, untilAborted } from "../core/async.ts";
import { messageOf, type PhiError, UsageError } from "../core/errors.ts";
import type { EventListener, Notice, RunSummary } from "../core/events.ts";
import type { Hooks, Limits, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { ModelConfig, ThinkingLevel } from "../core/provider.ts";
import type { Tool } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import { runLoop } from "../loop/loop.ts";
import { checkLimits } from "../loop/options.ts";
import { createSafety, type Safety } from "../safety/index.ts";
import { AgentRun } from "./agent-run.ts";
import type { Conversation } from "./conversation.ts";
import { historyHooks, readHistory } from "./custom-history.ts";
import type { AgentOptions, PromptOptions } from "./options.ts";
import { PromptQueue } from "./queue.ts";
import { paragraphs } from "./system-prompt.ts";
import { Toolkit } from "./toolkit.ts";

export type AgentState = "pending" | "running" | "stopped";

/** What sets one run apart from the agent's others. */
export interface RunPlan extends Pick<PromptOptions, "signal" | "limits"> {
  prompts: readonly Message[];
  opening?: readonly Message[];
  thinking?: ThinkingLevel;
  tools?: readonly Tool[];
  hooks?: Hooks;
  check?(history: readonly Message[]): void;
}

function withoutUndefined(limits: Limits = {}): Limits {
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}

/** Asks all sources at once. */
function gather<Source, Value>(
  sources: readonly Source[],
  ask: (source: Source) => Awaitable<Value>,
  signal: AbortSignal,
): Awaitable<Value[]> {
  return sources.length === 0 ? [] : untilAborted(Promise.all(sources.map(async (source) => ask(source))), signal);
}

/** Wires an agent's options to the loop, and keeps it to one run at a time. */
export class Runner {
  readonly safety: Safety;
  readonly view: ContextManager;
  readonly toolkit: Toolkit;
  readonly steering: PromptQueue;
  readonly followUps: PromptQueue;

  readonly #options: AgentOptions;
  /** False where the caller brought the workspace, and may use it again. */
  readonly #ownsWorkspace: boolean;
  #subscribers: readonly EventListener[] = [];
  readonly #notices: Notice[] = [];
  #model: ModelConfig;
  #loaded = false;
  #started = false;
  #active?: { controller: AbortController; ended: PromiseWithResolvers<void>; run?: RunContext };

  constructor(options: AgentOptions) {
    const { cwd = process.cwd(), env = process.env, safety = {}, context: { workspace } = {}, model } = options;
    this.#options = options;
    this.#model = model;
    this.safety = "hooks" in safety ? safety : createSafety({ ...safety, cwd: resolve(cwd), env, workspace });
    this.#ownsWorkspace = this.safety !== safety && !workspace;
    const declared = [...(options.tools ?? []), ...(options.hooks ?? [])].flatMap(({ secrets = [] }) => secrets);
    for (const secret of [model.apiKey, ...declared]) if (secret) this.safety.addSecret(secret);
    this.view = manageContext(options);
    const tools = [...(options.tools ?? []), ...this.view.tools];
    this.toolkit = new Toolkit(tools, this.safety.workspace, (notice) => this.notice(notice));
    this.steering = new PromptQueue(options.steeringMode);
    this.followUps = new PromptQueue(options.followUpMode);
  }

  get state(): AgentState {
    if (this.#active) return "running";
    return this.#started ? "stopped" : "pending";
  }

  get model(): ModelConfig {
    return this.#model;
  }

  set model(model: ModelConfig) {
    if (model.apiKey) this.safety.addSecret(model.apiKey);
    this.#model = model;
    if (this.#active?.run) this.#active.run.model = model;
  }

  assertIdle(): void {
    if (this.#active) throw new UsageError("The agent is running. Await the run, or use steer, followUp or abort.");
  }

  start<Result>(
    conversation: Conversation,
    plan: RunPlan,
    toResult: (summary: RunSummary) => Result,
  ): AgentRun<Result> {
    this.assertIdle();
    checkLimits(plan.limits);
    const active = { controller: new AbortController(), ended: Promise.withResolvers<void>() };
    const signal = plan.signal ? AbortSignal.any([active.controller.signal, plan.signal]) : active.controller.signal;
    this.#active = active;
    this.toolkit.lend(plan.tools ?? []);

    return new AgentRun(async (onEvent) => {
      try {
        const summary = await this.#run(conversation, { ...plan, signal }, onEvent);
        this.#active = { ...active, run: undefined };
        await this.safety.workspace.endProcesses();
        await this.#render(summary);
        return toResult(summary);
      } finally {
        this.toolkit.lend([]);
        this.#active = undefined;
        active.ended.resolve();
      }
    }, signal);
  }

  async abort(): Promise<void> {
    const active = this.#active;
    active?.controller.abort();
    await active?.ended.promise;
  }

  subscribe(listener: EventListener): () => void {
    this.#subscribers = [...this.#subscribers, listener];
    return once(() => void (this.#subscribers = this.#subscribers.toSpliced(this.#subscribers.indexOf(listener), 1)));
  }

  notice(notice: Notice): void {
    if (this.#active?.run) this.#active.run.notice(notice.level, notice.message);
    else this.#notices.push(notice);
  }

  async dispose(): Promise<void> {
    await this.abort();
    await Promise.all([this.toolkit.dispose(), this.#ownsWorkspace && this.safety.workspace.dispose()]);
    await this.#options.renderer?.onSessionEnd?.();
  }

  async #run(
    conversation: Conversation,
    plan: RunPlan & { signal: AbortSignal },
    onEvent: EventListener,
  ): Promise<RunSummary> {
    const { signal } = plan;
    const { context, renderer, session, hooks = [], id = "phi" } = this.#options;
    const history = context?.history;
    const limits = { ...this.#options.limits, ...withoutUndefined(plan.limits) };
    let unread: PhiError | undefined;
    try {
      // Always awaited, so that no event comes before the caller has the run in hand.
      conversation.adopt(await (history && readHistory(history, signal, limits.maxDurationMs)));
    } catch (error) {
      unread = error as PhiError;
    }
    if (!unread) plan.check?.(conversation.messages);
    return runLoop(plan.prompts, {
      context: conversation,
      config: {
        ...this.#options,
        model: this.#model,
        thinking: plan.thinking,
        provider: streamModel,
        workspace: this.safety.workspace,
        secrets: this.safety,
        opening: plan.opening,
        agentId: id,
        sessionId: conversation.sessionId,
        loopId: conversation.nextLoopId(),
        limits,
        signal,
        steering: this.steering,
        followUps: this.followUps,
        toolFailures: conversation.toolFailures,
        first: !unread && !this.#started && conversation.messages.length === 0,
        setUp: (run) => (unread ? Promise.reject(unread) : this.#setUp(run)),
        subscribers: () => this.#subscribers,
        onEvent,
        hooks: [
          ...this.view.hooks,
          plan.hooks ?? {},
          history ? historyHooks(history) : {},
          session?.hooks ?? {},
          ...hooks,
          { onEvent: renderer?.onEvent.bind(renderer) },
          // Last, so that approval sees the call as it will run, and masking sees all that other hooks added.
          this.safety.hooks,
        ],
      },
    });
  }

  async #setUp(run: RunContext): Promise<void> {
    this.#started = true;
    if (this.#active) this.#active.run = run;
    for (const notice of this.#notices.splice(0)) this.notice(notice);
    if (this.#loaded) return;
    const { promptSections = [], toolboxes = [] } = this.#options;
    const tools = await gather(toolboxes, (toolbox) => toolbox(), run.signal);
    // Before the sections, which may depend on the tools. If one fails, namesakes are replaced at the next try.
    if (tools.length > 0) run.tools = [...run.tools, ...tools.flat()];
    const sections = await gather(promptSections, (section) => section(run), run.signal);
    run.systemPrompt = this.safety.mask(paragraphs(run.systemPrompt, ...sections));
    this.#loaded = true;
  }

  /** The run's events are over, so a failure here is told at the start of the next. */
  async #render(summary: RunSummary): Promise<void> {
    try {
      await this.#options.renderer?.onRunEnd?.(summary);
    } catch (error) {
      this.notice({ level: "warning", message: `The renderer failed: ${messageOf(error)}` });
    }
  }
}
