import type { CheckpointStep, Ending, EventPayload, Notice, RunSummary } from "../core/events.ts";
import type { ChildRun, RunContext, SideRequest } from "../core/hooks.ts";
import type { Masker } from "../core/masking.ts";
import { type AssistantMessage, fromSource, type Message } from "../core/messages.ts";
import type { ModelConfig, Provider } from "../core/provider.ts";
import type { Tool } from "../core/tool.ts";
import type { Spend } from "../core/usage.ts";
import type { Workspace } from "../core/workspace.ts";
import { anySignal } from "../util/async.ts";
import { errorInfo } from "../util/errors.ts";
import { Budget } from "./budget.ts";
import { HookRunner } from "./hooks.ts";
import type { LoopOptions } from "./options.ts";

/** The conversation that a run reads and appends to. */
export interface LoopState {
  readonly sessionId: string;
  systemPrompt: string;
  messages: Message[];
  readonly toolkit: { tools: readonly Tool[] };
  /** How often each call has failed since it last succeeded. */
  readonly toolFailures: Map<string, number>;
}

/** The loop takes from a queue only at the moment it stores, so a run that ends early loses nothing. */
export interface MessageQueue {
  readonly pending: boolean;
  take(): readonly Message[];
}

export interface RunSetup {
  state: LoopState;
  options: LoopOptions;
  provider: Provider;
  workspace: Workspace;
  masker: Masker;
  loopId: string;
  agentId: string;
  signal?: AbortSignal;
  steering?: MessageQueue;
  followUps?: MessageQueue;
  /** Messages that follow the prompt in the first turn. */
  opening?: readonly Message[];
  /** Runs before `agent_start`; a throw fails the run. */
  prepare?(run: Run): Promise<void>;
  parent?: Run;
}

/** The state of one run. Every message and event leaves through it, and is masked on the way. */
export abstract class Run implements RunContext, Disposable {
  readonly setup: RunSetup;
  readonly options: LoopOptions;
  readonly sessionId: string;
  readonly loopId: string;
  readonly parentLoopId?: string;
  readonly workspace: Workspace;
  readonly signal: AbortSignal;
  readonly hooks: HookRunner;
  readonly budget: Budget;
  /** The messages that this run has stored. */
  readonly added: Message[] = [];
  /** The models that have answered in this run, if only with an error. */
  readonly reached = new Set<ModelConfig>();
  /** The sub-agents that were started, each with the signal that cancels it. */
  readonly children: { signal: AbortSignal; ended: Promise<unknown> }[] = [];
  turnIndex = 0;
  /** Set by `stop`. */
  requestedEnding?: Ending;
  /** Present while tool calls are open: what `append` holds back until their results are stored. */
  deferred?: Message[];

  #model!: ModelConfig;
  #timeUp?: Ending;
  #seq = 0;
  /** Holds what hooks emit before `agent_start`, which always comes first. */
  #earlyEvents?: EventPayload[] = [];
  #ended = false;

  constructor(setup: RunSetup) {
    const { options, parent } = setup;
    const clock = new AbortController();
    this.setup = setup;
    this.options = options;
    this.sessionId = setup.state.sessionId;
    this.loopId = setup.loopId;
    this.parentLoopId = parent?.loopId;
    this.workspace = setup.workspace;
    this.model = options.model;
    this.signal = anySignal(setup.signal, clock.signal);
    this.hooks = new HookRunner(options.hooks ?? [], this);
    const onTimeUp = (ending: Ending): void => {
      if (!this.signal.aborted) this.#timeUp = ending;
      clock.abort();
    };
    this.budget = new Budget(options.limits ?? {}, onTimeUp, parent?.budget);
  }

  abstract complete(request: SideRequest): Promise<AssistantMessage>;
  abstract runChild(child: ChildRun): Promise<RunSummary>;

  get history(): readonly Message[] {
    return this.setup.state.messages;
  }

  get spend(): Spend {
    return this.budget.spend;
  }

  get model(): ModelConfig {
    return this.#model;
  }

  set model(model: ModelConfig) {
    if (model.apiKey) this.setup.masker.addSecret(model.apiKey);
    this.#model = model;
  }

  get tools(): readonly Tool[] {
    return this.setup.state.toolkit.tools;
  }

  set tools(tools: readonly Tool[]) {
    this.setup.state.toolkit.tools = tools;
  }

  get systemPrompt(): string {
    return this.setup.state.systemPrompt;
  }

  set systemPrompt(systemPrompt: string) {
    this.setup.state.systemPrompt = systemPrompt;
  }

  /** How the run ends if its signal has fired. */
  get interruption(): Ending | undefined {
    return this.signal.aborted ? (this.#timeUp ?? { stopReason: "aborted" }) : undefined;
  }

  endingFor(error: unknown): Ending {
    return this.interruption ?? { stopReason: "error", error: errorInfo(error) };
  }

  stop(ending: Ending = { stopReason: "userStop" }): void {
    this.requestedEnding ??= ending;
  }

  pauseClock(): Disposable {
    return this.budget.pause();
  }

  /** Returns the message as it was stored. */
  async store<Stored extends Message>(message: Stored): Promise<Stored> {
    const stamped = { ...message, turnId: { loopId: this.loopId, turnIndex: this.turnIndex } };
    const stored = this.setup.masker.maskData(await this.hooks.call("onNewMessage", stamped));
    this.setup.state.messages.push(stored);
    this.added.push(stored);
    await this.hooks.call("onStored", stored);
    return stored as Stored;
  }

  /** Emits the start and end of a stored message, and returns it. */
  async announce<Stored extends Message>(message: Stored): Promise<Stored> {
    await this.emit({ type: "message_start", message });
    await this.emit({ type: "message_end", message });
    return message;
  }

  async append(message: Message): Promise<void> {
    const marked = fromSource("hook", message);
    if (this.deferred && message.role !== "extension") this.deferred.push(marked);
    else await this.announce(await this.store(marked));
  }

  /** Emits `first`, then whatever was held back for it. */
  async startEvents(...first: EventPayload[]): Promise<void> {
    const payloads = [...first, ...(this.#earlyEvents ?? [])];
    this.#earlyEvents = undefined;
    for (const payload of payloads) await this.emit(payload);
  }

  /** Calls every listener at once, so that events stay in order, and then waits for them all. */
  async emit(payload: EventPayload): Promise<void> {
    if (this.#earlyEvents) return void this.#earlyEvents.push(payload);
    // A tool that timed out may still report after the run's last event.
    if (this.#ended) return;
    this.#ended = payload.type === "agent_end";
    const stamp = { sessionId: this.sessionId, loopId: this.loopId, seq: this.#seq++, timestamp: Date.now() };
    const event = this.setup.masker.maskData(this.hooks.rewrite({ ...payload, ...stamp }));
    await Promise.all(this.hooks.of("onEvent").map((listener) => this.hooks.orSkip("onEvent", () => listener(event))));
  }

  notice(level: Notice["level"], message: string): void {
    void this.emit({ type: "notice", level, message });
  }

  async checkpoint(step: CheckpointStep): Promise<void> {
    if (this.options.checkpoints) await this.emit({ type: "checkpoint", messageCount: this.history.length, step });
  }

  [Symbol.dispose](): void {
    this.budget[Symbol.dispose]();
  }
}
