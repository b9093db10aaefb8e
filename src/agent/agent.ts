import { UsageError } from "../core/errors.ts";
import type { EventListener, Notice, RunSummary } from "../core/events.ts";
import type { RunContext } from "../core/hooks.ts";
import type { Message, Prompt } from "../core/messages.ts";
import type { ModelConfig, ThinkingLevel } from "../core/provider.ts";
import { checkSessionId, newSessionId } from "../core/session-id.ts";
import type { Tool } from "../core/tool.ts";
import { assertContinuable } from "../loop/loop.ts";
import type { McpServerConfig, McpServerInfo } from "../mcp/config.ts";
import type { Safety } from "../safety/index.ts";
import { type AgentRun, lastWords, type RunResult } from "./agent-run.ts";
import { AgentBuilder } from "./builder.ts";
import { Conversation } from "./conversation.ts";
import { type AgentOptions, checkOptions, type PromptOptions } from "./options.ts";
import { checkedPrompt } from "./queue.ts";
import { type AgentState, Runner, type RunPlan } from "./runner.ts";
import { loadConversation, saveConversation } from "./saved-conversation.ts";
import { outputContract, type OutputOption, StructuredOutput } from "./structured-output.ts";
import { DEFAULT_SYSTEM_PROMPT, systemPrompt } from "./system-prompt.ts";

/** A conversation with a model that has tools. Each run sees all earlier ones. */
export class Agent<OwnOutput = unknown> implements AsyncDisposable {
  /** Mode, approvals and the workspace that tools act in. */
  readonly safety: Safety;
  /** Takes effect at the next run. */
  thinking?: ThinkingLevel;

  readonly #options: AgentOptions;
  readonly #runner: Runner;
  #conversation: Conversation;

  static builder(): AgentBuilder {
    return new AgentBuilder((options) => new Agent(options));
  }

  constructor(options: AgentOptions & { output?: OutputOption<OwnOutput> }) {
    checkOptions(options);
    const { session, sessionId = session?.id, messages = session?.messages ?? [] } = options;
    this.#options = options;
    this.#runner = new Runner(options);
    this.safety = this.#runner.safety;
    this.thinking = options.thinking;
    this.#conversation = new Conversation({
      sessionId: sessionId === undefined ? newSessionId() : checkSessionId(sessionId),
      systemPrompt: systemPrompt(options.systemPrompt ?? DEFAULT_SYSTEM_PROMPT),
      messages,
      toolkit: this.#runner.toolkit,
    });
  }

  get state(): AgentState {
    return this.#runner.state;
  }

  get sessionId(): string {
    return this.#conversation.sessionId;
  }

  get messages(): readonly Message[] {
    return this.#conversation.messages;
  }

  /** Steering and follow-ups that no run has taken yet. */
  get queued(): { steering: readonly Message[]; followUps: readonly Message[] } {
    return { steering: this.#runner.steering.messages, followUps: this.#runner.followUps.messages };
  }

  get tools(): readonly Tool[] {
    return this.#runner.toolkit.all;
  }

  set tools(tools: readonly Tool[]) {
    this.#runner.toolkit.all = tools;
  }

  get model(): ModelConfig {
    return this.#runner.model;
  }

  /** Takes effect at the next model call, even in mid-run. */
  set model(model: ModelConfig) {
    this.#runner.model = model;
  }

  /** Starts a run. Throws if one is under way: use `steer` or `followUp` then. */
  prompt<Output = OwnOutput>(prompt: Prompt, options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    return this.#converse({ prompts: checkedPrompt(prompt) }, options);
  }

  /** Calls the model on the history as it is, as after an error or a limit. */
  continue<Output = OwnOutput>(options: PromptOptions<Output> = {}): AgentRun<RunResult<Output>> {
    this.#runner.assertIdle();
    // A custom history is not known until the run has read it.
    if (!this.#options.context?.history) assertContinuable(this.messages);
    return this.#converse({ prompts: [], check: assertContinuable }, options);
  }

  /** Compacts the view now, in a run of its own that takes no turn. */
  compact(options: Pick<PromptOptions, "signal"> = {}): AgentRun<RunSummary> {
    const onStart = async (run: RunContext): Promise<void> => {
      run.stop({ stopReason: "stop" });
      await this.#runner.view.compact(run);
    };
    return this.#runner.start(
      this.#conversation,
      { ...options, prompts: [], hooks: { onStart } },
      (summary) => summary,
    );
  }

  /** Joins the conversation before the next model call. Calls that have not started are skipped. */
  steer(prompt: Prompt): void {
    this.#runner.steering.push(prompt);
  }

  /** Joins the conversation when the run would otherwise stop. */
  followUp(prompt: Prompt): void {
    this.#runner.followUps.push(prompt);
  }

  clearQueues(): void {
    this.#runner.steering.clear();
    this.#runner.followUps.clear();
  }

  /** Cancels the run at once, and resolves when it has ended. Queues stay, and the agent can be used again. */
  abort(): Promise<void> {
    return this.#runner.abort();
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
    if (this.#options.context?.history && this.state === "pending" && this.messages.length === 0) {
      throw new UsageError("A custom history is not read until the first run, so there is nothing to save yet.");
    }
    return saveConversation(this.messages);
  }

  /** Replaces the conversation with a saved one, or throws and changes nothing. */
  async restoreMessages(json: string): Promise<void> {
    const messages = await loadConversation(json);
    this.#runner.assertIdle();
    const history = this.#options.context?.history;
    if (history) await history.replace(messages);
    this.#conversation = this.#conversation.replaced(messages);
    const { session } = this.#options;
    if (session?.id === this.sessionId) await session.save(messages);
  }

  /** Calls the listener for all later events. Returns a function that ends that. */
  subscribe(listener: EventListener): () => void {
    return this.#runner.subscribe(listener);
  }

  /** Emits a `notice` event: now, or else when the next run starts. */
  notice(notice: Notice): void {
    this.#runner.notice(notice);
  }

  /** Connects to an MCP server, whose tools are offered from the next turn on. */
  attachMcp(config: McpServerConfig, signal?: AbortSignal): Promise<void> {
    return this.#runner.toolkit.attachMcp(config, signal);
  }

  detachMcp(name: string): Promise<void> {
    return this.#runner.toolkit.detachMcp(name);
  }

  listMcpServers(): McpServerInfo[] {
    return this.#runner.toolkit.listMcpServers();
  }

  /** Aborts, and releases every child process and temporary file. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#runner.dispose();
  }

  #converse<Output>(base: RunPlan, options: PromptOptions<Output>): AgentRun<RunResult<Output>> {
    const { signal, limits, output = this.#options.output as PromptOptions<Output>["output"] } = options;
    const contract = output && outputContract(output);
    const structured = contract && new StructuredOutput(contract, this.model, output !== this.#options.output);
    const plan = {
      ...base,
      signal,
      limits,
      thinking: this.thinking,
      opening: structured?.opening,
      tools: structured?.tools,
      hooks: structured?.hooks,
    };
    return this.#runner.start(this.#conversation, plan, (summary) => {
      if (!structured || summary.stopReason === "handoff") return { ...summary, text: lastWords(summary.messages) };
      return { ...summary, text: structured.accepted?.text ?? "", output: structured.accepted?.value };
    });
  }
}
