import { streamModel } from "../../providers/index.ts";
import { type ContextManager, manageContext } from "../context/index.ts";
import { untilAborted } from "../core/async.ts";
import { UsageError } from "../core/errors.ts";
import type { EventListener, Notice, RunSummary } from "../core/events.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import { type Message, type Prompt, promptMessages } from "../core/messages.ts";
import type { ModelConfig, ThinkingLevel } from "../core/provider.ts";
import { checkSessionId, newSessionId } from "../core/session-id.ts";
import type { Tool } from "../core/tool.ts";
import { assertContinuable, runLoop } from "../loop/loop.ts";
import { checkLoopOptions } from "../loop/options.ts";
import type { McpServerConfig, McpServerInfo } from "../mcp/config.ts";
import type { Safety } from "../safety/index.ts";
import { AgentRun, lastWords, type RunResult } from "./agent-run.ts";
import { AgentBuilder } from "./builder.ts";
import { Conversation } from "./conversation.ts";
import type { AgentOptions, PromptOptions } from "./options.ts";
import { PromptQueue } from "./queue.ts";
import { loadConversation, saveConversation } from "./saved-conversation.ts";
import { outputContract, StructuredOutput } from "./structured-output.ts";
import { DEFAULT_SYSTEM_PROMPT, paragraphs, systemPrompt } from "./system-prompt.ts";
import { Toolkit } from "./toolkit.ts";
import { safetyFor } from "./workspace.ts";

export type AgentState = "pending" | "running" | "stopped";

/** What sets one run apart from the agent's others. */
interface RunPlan extends Pick<PromptOptions, "signal" | "limits"> {
  prompts: readonly Message[];
  tools?: readonly Tool[];
  hooks?: Hooks;
  check?(history: readonly Message[]): void;
}

/** A conversation with a model that has tools. Each run sees all earlier ones. */
export class Agent implements AsyncDisposable {
  /** Mode, approvals and the workspace that tools act in. */
  readonly safety: Safety;
  /** Takes effect at the next run. */
  thinking?: ThinkingLevel;

  readonly #options: AgentOptions;
  readonly #toolkit: Toolkit;
  readonly #view: ContextManager;
  readonly #steering: PromptQueue;
  readonly #followUps: PromptQueue;
  readonly #listeners = new Set<Hooks>();
  readonly #notices: Notice[] = [];
  #model: ModelConfig;
  #conversation: Conversation;
  #loaded = false;
  #started = false;
  #active?: { controller: AbortController; ended: PromiseWithResolvers<void>; run?: RunContext };

  static builder(): AgentBuilder {
    return new AgentBuilder((options) => new Agent(options));
  }

  constructor(options: AgentOptions) {
    checkLoopOptions(options);
    const { systemPrompt: prompt = DEFAULT_SYSTEM_PROMPT, sessionId } = options;
    this.#options = options;
    this.#model = options.model;
    this.thinking = options.thinking;
    this.safety = safetyFor(options, [options.model.apiKey]);
    this.#view = manageContext(options);
    this.#toolkit = new Toolkit([...(options.tools ?? []), ...this.#view.tools], this.safety.workspace, (notice) =>
      this.notice(notice),
    );
    this.#steering = new PromptQueue(options.steeringMode);
    this.#followUps = new PromptQueue(options.followUpMode);
    this.#conversation = new Conversation({
      sessionId: sessionId === undefined ? newSessionId() : checkSessionId(sessionId),
      systemPrompt: systemPrompt(prompt),
      messages: options.messages ?? [],
      toolkit: this.#toolkit,
    });
  }

  get state(): AgentState {
    if (this.#active) return "running";
    return this.#started ? "stopped" : "pending";
  }

  get sessionId(): string {
    return this.#conversation.sessionId;
  }

  get messages(): readonly Message[] {
    return this.#conversation.messages;
  }

  /** Steering and follow-ups that no run has taken yet. */
  get queued(): { steering: readonly Message[]; followUps: readonly Message[] } {
    return { steering: this.#steering.messages, followUps: this.#followUps.messages };
  }

  get tools(): readonly Tool[] {
    return this.#toolkit.all;
  }

  set tools(tools: readonly Tool[]) {
    this.#toolkit.all = tools;
  }

  get model(): ModelConfig {
    return this.#model;
  }

  /** Takes effect at the next model call, even in mid-run. */
  set model(model: ModelConfig) {
    if (model.apiKey) this.safety.addSecret(model.apiKey);
    this.#model = model;
    if (this.#active?.run) this.#active.run.model = model;
  }

  /** Starts a run. Throws if one is under way: use `steer` or `followUp` then. */
  prompt<Output = unknown>(prompt: Prompt, options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    const messages = promptMessages(prompt);
    if (messages.length === 0 || (typeof prompt === "string" && !prompt.trim()))
      throw new UsageError("The prompt is empty.");
    return this.#converse({ prompts: messages }, options);
  }

  /** Calls the model on the history as it is, as after an error or a limit. */
  continue<Output = unknown>(options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    this.#assertIdle();
    // A custom history is not known until the run has read it.
    if (!this.#options.context?.history) assertContinuable(this.messages);
    return this.#converse({ prompts: [], check: assertContinuable }, options);
  }

  /** Compacts the view now, in a run of its own that takes no turn. */
  compact(options: Pick<PromptOptions, "signal"> = {}): AgentRun<RunSummary> {
    const onStart = async (run: RunContext): Promise<void> => {
      run.stop({ stopReason: "stop" });
      await this.#view.compact(run);
    };
    return this.#start({ ...options, prompts: [], hooks: { onStart } }, (summary) => summary);
  }

  /** Joins the conversation before the next model call. Calls that have not started are skipped. */
  steer(prompt: Prompt): void {
    this.#steering.push(prompt);
  }

  /** Joins the conversation when the run would otherwise stop. */
  followUp(prompt: Prompt): void {
    this.#followUps.push(prompt);
  }

  clearQueues(): void {
    this.#steering.clear();
    this.#followUps.clear();
  }

  /** Cancels the run at once, and resolves when it has ended. Queues stay, and the agent can be used again. */
  async abort(): Promise<void> {
    this.#active?.controller.abort();
    await this.#active?.ended.promise;
  }

  /** Aborts, and starts a new, empty session with the same configuration and tools. */
  async reset(): Promise<void> {
    this.clearQueues();
    this.safety.forgetApprovals();
    this.#conversation = this.#conversation.replaced([], newSessionId());
    await this.abort();
    await this.#options.context?.history?.replace([]);
  }

  /** The whole conversation as JSON, with nothing lost. */
  saveMessages(): string {
    return saveConversation(this.messages);
  }

  /** Replaces the conversation with a saved one, or throws and changes nothing. */
  async restoreMessages(json: string): Promise<void> {
    const messages = await loadConversation(json);
    this.#assertIdle();
    const history = this.#options.context?.history;
    if (history) await history.replace(messages);
    this.#conversation = this.#conversation.replaced(messages);
  }

  /** Calls the listener for the events of all later runs. Returns a function that ends that. */
  subscribe(listener: EventListener): () => void {
    const hooks: Hooks = { onEvent: (event) => (this.#listeners.has(hooks) ? listener(event) : undefined) };
    this.#listeners.add(hooks);
    return () => void this.#listeners.delete(hooks);
  }

  /** Emits a `notice` event: now, or else when the next run starts. */
  notice(notice: Notice): void {
    if (this.#active?.run) this.#active.run.notice(notice.level, notice.message);
    else this.#notices.push(notice);
  }

  /** Connects to an MCP server, whose tools are offered from the next turn on. */
  attachMcp(config: McpServerConfig, signal?: AbortSignal): Promise<void> {
    return this.#toolkit.attachMcp(config, signal);
  }

  detachMcp(name: string): Promise<void> {
    return this.#toolkit.detachMcp(name);
  }

  listMcpServers(): McpServerInfo[] {
    return this.#toolkit.listMcpServers();
  }

  /** Aborts, and releases every child process and temporary file. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.abort();
    await Promise.all([this.#toolkit.dispose(), this.safety.workspace.dispose()]);
    await this.#options.renderer?.onSessionEnd?.();
  }

  #assertIdle(): void {
    if (this.#active) throw new UsageError("The agent is running. Await the run, or use steer, followUp or abort.");
  }

  #converse<Output>(base: RunPlan, options: PromptOptions<Output>): AgentRun<RunResult<Output>> {
    const output = options.output ?? (this.#options.output as PromptOptions<Output>["output"]);
    const contract = output && outputContract(output);
    const structured = contract && new StructuredOutput(contract, this.#model);
    const plan = { ...base, ...options, tools: structured?.tools, hooks: structured?.hooks };
    return this.#start(plan, (summary) => resultOf(summary, structured));
  }

  #start<Result>(plan: RunPlan, toResult: (summary: RunSummary) => Result): AgentRun<Result> {
    this.#assertIdle();
    const active = { controller: new AbortController(), ended: Promise.withResolvers<void>() };
    const signal = AbortSignal.any([active.controller.signal, ...(plan.signal ? [plan.signal] : [])]);
    this.#active = active;
    this.#toolkit.lend(plan.tools ?? []);

    return new AgentRun(async (onEvent) => {
      try {
        const summary = await this.#run({ ...plan, signal }, onEvent);
        await this.safety.workspace.endProcesses();
        await this.#options.renderer?.onRunEnd?.(summary);
        return toResult(summary);
      } finally {
        this.#toolkit.lend([]);
        this.#active = undefined;
        active.ended.resolve();
      }
    });
  }

  async #run(plan: RunPlan, onEvent: EventListener): Promise<RunSummary> {
    const { context, renderer, hooks = [], limits, id = "phi" } = this.#options;
    const history = context?.history;
    const conversation = this.#conversation;
    // Always awaited, so that no event comes before the caller has the run in hand.
    conversation.adopt(await history?.read());
    plan.check?.(conversation.messages);
    const first = !this.#started && conversation.messages.length === 0;
    return runLoop(plan.prompts, {
      context: conversation,
      config: {
        ...this.#options,
        model: this.#model,
        thinking: this.thinking,
        provider: streamModel,
        workspace: this.safety.workspace,
        agentId: id,
        sessionId: conversation.sessionId,
        loopId: conversation.nextLoopId(),
        limits: { ...limits, ...plan.limits },
        signal: plan.signal,
        steering: this.#steering,
        followUps: this.#followUps,
        toolFailures: conversation.toolFailures,
        first,
        setUp: (run) => this.#setUp(run),
        onEvent,
        hooks: [
          ...this.#view.hooks,
          plan.hooks ?? {},
          ...(history ? [{ buildView: history.buildView?.bind(history), onStored: history.append.bind(history) }] : []),
          ...hooks,
          ...(renderer ? [{ onEvent: renderer.onEvent.bind(renderer) }] : []),
          ...this.#listeners,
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
    const sections = await Promise.all(promptSections.map(async (section) => section(run)));
    const tools = await untilAborted(Promise.all(toolboxes.map(async (toolbox) => toolbox())), run.signal);
    this.#loaded = true;
    run.systemPrompt = this.safety.mask(paragraphs(run.systemPrompt, ...sections));
    if (tools.length > 0) this.tools = [...this.tools, ...tools.flat()];
  }
}

function resultOf<Output>(summary: RunSummary, structured?: StructuredOutput<Output>): RunResult<Output> {
  if (!structured) return { ...summary, text: lastWords(summary.messages) };
  const { accepted } = structured;
  if (!accepted) return { ...summary, text: "" };
  // Answering through the tool is still just answering.
  const stopReason = summary.stopReason === "requestedByTool" ? "stop" : summary.stopReason;
  return { ...summary, stopReason, text: JSON.stringify(accepted.value), output: accepted.value };
}
