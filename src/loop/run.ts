import { errorInfo } from "../core/errors.ts";
import type { CheckpointStep, Ending, EventPayload, Notice, RunSummary } from "../core/events.ts";
import type { ChildRun, RunContext, SideRequest } from "../core/hooks.ts";
import type { AssistantMessage, Message, ModelMessage } from "../core/messages.ts";
import type { ModelConfig } from "../core/provider.ts";
import type { Tool } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import type { Spend } from "../core/usage.ts";
import type { Workspace } from "../core/workspace.ts";
import { Budget } from "./budget.ts";
import { Children } from "./children.ts";
import type { AgentContext, LoopConfig } from "./config.ts";
import { Emitter } from "./emitter.ts";
import { HistoryWriter } from "./history-writer.ts";
import { HookRunner } from "./hook-runner.ts";
import { StreamWatch } from "./stream-watch.ts";
import { Waits } from "./waits.ts";

/** The parts of `RunContext` that go back into the loop. */
export interface Reentry {
  complete(run: Run, request: SideRequest): Promise<AssistantMessage>;
  runChild(run: Run, child: ChildRun): Promise<RunSummary>;
}

export interface RunSetup {
  context: AgentContext;
  config: LoopConfig;
  reentry: Reentry;
  parent?: Run;
}

/** The state of one run: what hooks and tools see of it, and the loop's own bookkeeping. */
export class Run implements RunContext, Disposable {
  readonly config: LoopConfig;
  readonly sessionId: string;
  readonly loopId: string;
  readonly parentLoopId?: string;
  readonly workspace: Workspace;
  readonly signal: AbortSignal;
  readonly waits: Waits;
  readonly streams: StreamWatch;
  readonly hooks: HookRunner;
  readonly events: Emitter;
  readonly writer: HistoryWriter;
  readonly budget: Budget;
  readonly children = new Children();
  readonly toolFailures: Map<string, number>;
  /** The models that have answered in this run, if only with an error. */
  readonly reached = new Set<ModelConfig>();
  /** The messages of the last request. */
  sent: readonly ModelMessage[] = [];
  turnIndex = 0;
  /** Set by `stop`. */
  requestedEnding?: Ending;

  readonly #setup: RunSetup;
  readonly #clock = new AbortController();
  #model!: ModelConfig;
  #timeUp?: Ending;

  constructor(setup: RunSetup) {
    const { config, parent } = setup;
    this.#setup = setup;
    this.config = config;
    this.sessionId = config.sessionId;
    this.loopId = config.loopId;
    this.parentLoopId = parent?.loopId;
    this.workspace = config.workspace;
    this.model = config.model;
    this.toolFailures = config.toolFailures ?? new Map<string, number>();
    this.signal = config.signal ? AbortSignal.any([config.signal, this.#clock.signal]) : this.#clock.signal;
    this.waits = new Waits(this.signal);
    this.streams = new StreamWatch(this.signal, config.retry?.idleTimeoutMs);
    this.hooks = new HookRunner(config.hooks ?? [], this, this.waits);
    this.events = new Emitter(config, this.hooks);
    this.writer = new HistoryWriter(this, setup.context);
    const onTimeUp = (ending: Ending): void => {
      if (!this.signal.aborted) this.#timeUp = ending;
      this.#clock.abort();
    };
    this.budget = new Budget(config.limits ?? {}, onTimeUp, parent?.budget);
  }

  get history(): readonly Message[] {
    return this.#setup.context.messages;
  }

  get spend(): Spend {
    return this.budget.spend;
  }

  get model(): ModelConfig {
    return this.#model;
  }

  set model(model: ModelConfig) {
    if (model.apiKey) this.config.secrets.addSecret(model.apiKey);
    this.#model = model;
  }

  get tools(): readonly Tool[] {
    return this.#setup.context.tools;
  }

  set tools(tools: readonly Tool[]) {
    this.#setup.context.tools = tools;
  }

  get systemPrompt(): string {
    return this.#setup.context.systemPrompt;
  }

  set systemPrompt(systemPrompt: string) {
    this.#setup.context.systemPrompt = systemPrompt;
  }

  /** How the run ends if its signal has fired. */
  get interruption(): Ending | undefined {
    return this.signal.aborted ? (this.#timeUp ?? { stopReason: "aborted" }) : undefined;
  }

  /** What forbids another turn, if anything. */
  get halt(): Ending | undefined {
    return this.interruption ?? this.requestedEnding ?? this.budget.exhausted();
  }

  endingFor(error: unknown): Ending {
    return this.interruption ?? { stopReason: "error", error: errorInfo(error) };
  }

  masked(ending: Ending): Ending {
    const { error } = ending;
    return error ? { ...ending, error: { ...error, message: this.config.secrets.mask(error.message) } } : ending;
  }

  stop(ending: Ending = { stopReason: "userStop" }): void {
    this.requestedEnding ??= ending;
  }

  pauseClock(): Disposable {
    return this.budget.pause();
  }

  complete(request: SideRequest): Promise<AssistantMessage> {
    return this.#setup.reentry.complete(this, request);
  }

  runChild(child: ChildRun): Promise<RunSummary> {
    return this.children.track(this.#setup.reentry.runChild(this, child), child.signal);
  }

  emit(payload: EventPayload): Awaitable<void> {
    return this.events.emit({ ...payload });
  }

  notice(level: Notice["level"], message: string): void {
    void this.emit({ type: "notice", level, message });
  }

  checkpoint(step: CheckpointStep): Awaitable<void> {
    return this.emit({ type: "checkpoint", messageCount: this.history.length, step });
  }

  append(message: Message): Promise<void> {
    return this.writer.append(message);
  }

  [Symbol.dispose](): void {
    this.budget[Symbol.dispose]();
    this.waits[Symbol.dispose]();
    this.streams[Symbol.dispose]();
  }
}
