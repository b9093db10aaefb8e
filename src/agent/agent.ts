import type { EventListener, Notice, RunSummary } from "../core/events.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Message, Prompt } from "../core/messages.ts";
import type { ModelConfig, ThinkingLevel } from "../core/provider.ts";
import { checkSessionId, newSessionId } from "../core/session-id.ts";
import type { Tool } from "../core/tool.ts";
import type { McpServerConfig, McpServerInfo } from "../mcp/config.ts";
import type { Safety } from "../safety/index.ts";
import { anySignal } from "../util/async.ts";
import { UsageError } from "../util/errors.ts";
import { AgentRun, type RunResult } from "./agent-run.ts";
import { AgentBuilder } from "./builder.ts";
import type { AgentOptions, PromptOptions } from "./options.ts";
import { checkedPrompt, PromptQueue } from "./queue.ts";
import {
  type AgentLoopState,
  type AgentResources,
  type AgentRunSetup,
  assertContinuable,
  newState,
  openResources,
  runAgent,
} from "./run-agent.ts";
import { loadConversation, saveConversation } from "./saved-conversation.ts";
import type { OutputOption } from "./structured-output.ts";
import { DEFAULT_SYSTEM_PROMPT, systemPrompt } from "./system-prompt.ts";

export type AgentState = "pending" | "running" | "stopped";

/** A conversation with a model that has tools. Each run sees all earlier ones. */
export class Agent<OwnOutput = unknown> implements AsyncDisposable {
  /** Mode, approvals and the workspace that tools act in. */
  readonly safety: Safety;
  /** Takes effect at the next run. */
  thinking?: ThinkingLevel;
  /** Takes effect at the next run. */
  temperature?: number;

  readonly #options: AgentOptions;
  readonly #resources: AgentResources;
  readonly #steering: PromptQueue;
  readonly #followUps: PromptQueue;
  readonly #subscriptions = new Set<{ listener: EventListener }>();
  /** Replaced by a reset or restore. A run that is being aborted keeps writing to the old one. */
  #conversation: AgentLoopState;
  #active?: { controller: AbortController; ended: PromiseWithResolvers<void>; run?: RunContext };

  static builder(): AgentBuilder {
    return new AgentBuilder((options) => new Agent(options));
  }

  constructor(options: AgentOptions & { output?: OutputOption<OwnOutput> }) {
    const { session, sessionId = session?.id ?? newSessionId(), messages = session?.messages ?? [] } = options;
    this.#options = { ...options };
    this.#resources = openResources(options, (notice) => this.notice(notice));
    this.#steering = new PromptQueue(options.steeringMode);
    this.#followUps = new PromptQueue(options.followUpMode);
    this.safety = this.#resources.safety;
    this.thinking = options.thinking;
    this.temperature = options.temperature;
    this.#conversation = newState({
      sessionId: checkSessionId(sessionId),
      systemPrompt: systemPrompt(options.systemPrompt ?? DEFAULT_SYSTEM_PROMPT),
      messages: [...messages],
      toolkit: this.#resources.toolkit,
    });
  }

  get state(): AgentState {
    if (this.#active) return "running";
    return this.#resources.started ? "stopped" : "pending";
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
    return this.#resources.toolkit.tools;
  }

  set tools(tools: readonly Tool[]) {
    this.#resources.toolkit.tools = tools;
  }

  get model(): ModelConfig {
    return this.#options.model;
  }

  /** Takes effect at the next model call, even in mid-run. */
  set model(model: ModelConfig) {
    if (model.apiKey) this.safety.addSecret(model.apiKey);
    this.#options.model = model;
    if (this.#active?.run) this.#active.run.model = model;
  }

  /** Starts a run. Throws if one is under way: use `steer` or `followUp` then. */
  prompt<Output = OwnOutput>(prompt: Prompt, options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    return this.#start(checkedPrompt(prompt), options);
  }

  /** Calls the model on the history as it is, as after an error or a limit. */
  continue<Output = OwnOutput>(options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    this.#assertIdle();
    // A custom history is not known until the run has read it.
    if (!this.#options.context?.history) assertContinuable(this.messages);
    return this.#start([], { ...options, checkHistory: assertContinuable });
  }

  /** Compacts the view now, in a run of its own that takes no turn. */
  compact({ signal }: Pick<PromptOptions, "signal"> = {}): AgentRun<RunSummary> {
    const onStart = async (run: RunContext): Promise<void> => {
      run.stop({ stopReason: "stop" });
      await this.#resources.view.compact(run);
    };
    return this.#start([], { signal, output: { type: "text" }, hooks: [{ onStart }] });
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
    this.#conversation = newState({ ...this.#conversation, sessionId: newSessionId(), messages: [] });
    await this.abort();
    await this.#options.context?.history?.replace([]);
  }

  /** The whole conversation as JSON, with nothing lost. */
  saveMessages(): string {
    if (this.#options.context?.history && this.state === "pending" && this.messages.length === 0) {
      throw new UsageError("A custom history is not read until the first run, so there is nothing to save yet.");
    }
    return saveConversation(this.messages);
  }

  /** Replaces the conversation with a saved one, or throws and changes nothing. */
  async restoreMessages(json: string): Promise<void> {
    const messages = await loadConversation(json);
    this.#assertIdle();
    const history = this.#options.context?.history;
    if (history) await history.replace(messages);
    this.#conversation = newState({ ...this.#conversation, messages: [...messages] });
    const { session } = this.#options;
    if (session?.id === this.sessionId) await session.save(messages);
  }

  /** Calls the listener for all later events. Returns a function that ends that. */
  subscribe(listener: EventListener): () => void {
    const subscription = { listener };
    this.#subscriptions.add(subscription);
    return () => void this.#subscriptions.delete(subscription);
  }

  /** Emits a `notice` event: now, or else when the next run starts. */
  notice(notice: Notice): void {
    if (this.#active?.run) this.#active.run.notice(notice.level, notice.message);
    else this.#resources.notices.push(notice);
  }

  /** Connects to an MCP server, whose tools are offered from the next turn on. */
  attachMcp(config: McpServerConfig, signal?: AbortSignal): Promise<void> {
    return this.#resources.toolkit.attachMcp(config, signal);
  }

  async detachMcp(name: string): Promise<void> {
    await this.#resources.toolkit.mcp?.detach(name);
  }

  listMcpServers(): McpServerInfo[] {
    return this.#resources.toolkit.mcp?.list() ?? [];
  }

  /** Aborts, and releases every child process and temporary file. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.abort();
    await this.#resources[Symbol.asyncDispose]();
  }

  #assertIdle(): void {
    if (this.#active) throw new UsageError("The agent is running. Await the run, or use steer, followUp or abort.");
  }

  #start<Output>(prompts: readonly Message[], given: Partial<AgentRunSetup<Output>>): AgentRun<RunResult<Output>> {
    this.#assertIdle();
    const active = { controller: new AbortController(), ended: Promise.withResolvers<void>() };
    const signal = anySignal(active.controller.signal, given.signal);
    const own: Hooks = {
      onEvent: async (event) => {
        // From here on, a notice has to wait for the next run.
        if (event.type === "agent_end") this.#active = active;
        await Promise.all([...this.#subscriptions].map(async ({ listener }) => listener(event)));
      },
    };
    return new AgentRun((onEvent) => {
      const result = runAgent(prompts, {
        ...given,
        options: { ...this.#options, thinking: this.thinking, temperature: this.temperature },
        resources: this.#resources,
        state: this.#conversation,
        steering: this.#steering,
        followUps: this.#followUps,
        hooks: [...(given.hooks ?? []), { onEvent }, own],
        onRun: (run) => void (this.#active = { ...active, run }),
        signal,
      });
      this.#active = active;
      return result.finally(() => {
        this.#active = undefined;
        active.ended.resolve();
      });
    }, signal);
  }
}
