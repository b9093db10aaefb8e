import type {
  AvailableCommand,
  ContentBlock,
  LoadSessionResponse,
  PromptResponse,
  SetSessionConfigOptionResponse,
} from "@agentclientprotocol/sdk";
import { viewOf } from "../../context/view.ts";
import type { ApprovalHandler } from "../../core/approval.ts";
import type { AgentEvent, Notice } from "../../core/events.ts";
import { textBlock, type UserMessage, userMessage } from "../../core/messages.ts";
import { parseCommandLine, slashCommands } from "../../job/conversation-commands.ts";
import { type AttendedEnvironment, type CommandUi, Conversation, type SlashCommand } from "../../job/conversation.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import { proposedChange } from "../../job/proposed-change.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import { loadSettings } from "../../settings/load.ts";
import { confineTo } from "../../settings/setting.ts";
import { PhiError } from "../../util/errors.ts";
import { openFile } from "../../workspace/files.ts";
import { Buffers } from "./buffers.ts";
import { configOptionsOf, modesOf, setConfigOption } from "./config-options.ts";
import { fenced, readPrompt, type TypedPrompt } from "./content.ts";
import { Editor, type Peer } from "./editor.ts";
import { promptResponse } from "./errors.ts";
import { Updates } from "./updates.ts";

/** The work on one `session/prompt`, and on those that join it. */
interface Turn {
  controller: AbortController;
  response: Promise<PromptResponse>;
}

function messageOfPrompt({ text, attachments }: TypedPrompt): UserMessage {
  return userMessage([...attachments, ...(text ? [textBlock(text)] : [])]);
}

/** One conversation, driven by the client. */
export class AcpSession {
  readonly #environment: JobEnvironment & { signal: AbortSignal };
  readonly #editor: Editor;
  readonly #updates: Updates;
  readonly #buffers: Buffers;
  /** Prompts that commands and extensions want run. Those that come between turns wait for the next. */
  readonly #submitted: string[] = [];
  #opened?: Conversation;
  #turn?: Turn;
  #offered = "";

  static async open(
    flags: SettingsLayer,
    base: JobEnvironment & { signal: AbortSignal },
    peer: Peer,
  ): Promise<AcpSession> {
    const editor = new Editor(peer);
    const early = { ...base, notice: (notice: Notice) => void editor.notice(notice) };
    // With no person to ask whether to trust the project: a client that approves everything would load a stranger's code.
    const settings = await loadSettings(flags, early);
    const session = new AcpSession(base, editor, { cwd: flags.cwd ?? settings.cwd, inCopy: settings.worktree });
    const conversation = await Conversation.open(
      { ...confineTo("many", base.table, settings), session: flags.session },
      session.#attended(),
      base.signal,
    );
    conversation.agent.tools = conversation.agent.tools.map((tool) => session.#buffers.wrap(tool));
    session.#opened = conversation;
    return session;
  }

  private constructor(
    environment: JobEnvironment & { signal: AbortSignal },
    editor: Editor,
    { cwd, inCopy }: { cwd: string; inCopy: boolean },
  ) {
    this.#environment = environment;
    this.#editor = editor;
    this.#updates = new Updates(cwd);
    this.#buffers = new Buffers({
      editor,
      folder: inCopy ? undefined : cwd,
      onChange: (id, change) => this.#updates.noteChange(id, this.#conversation.agent.safety.maskData(change)),
    });
  }

  get id(): string {
    return this.#conversation.agent.sessionId;
  }

  /** The answer to the request that opened the session. Updates follow it, since a client drops those of an unknown session. */
  async greet(): Promise<LoadSessionResponse> {
    const answer = { modes: modesOf(this.#conversation), configOptions: await configOptionsOf(this.#conversation) };
    setImmediate(() => {
      this.#editor.begin(this.id);
      void this.#offerCommands();
    });
    return answer;
  }

  async replay(): Promise<void> {
    this.#editor.begin(this.id);
    for (const message of this.#conversation.agent.messages) {
      for (const update of this.#updates.ofMessage(message)) await this.#editor.send(update);
    }
  }

  /** A prompt that comes during a run steers it, and is answered with it. */
  async prompt(blocks: readonly ContentBlock[], cancelled: AbortSignal): Promise<PromptResponse> {
    const reading = readPrompt(blocks);
    // A turn begins before anything is awaited, or a cancel that follows at once would find nothing to cancel.
    while (this.#turn) {
      const { controller, response } = this.#turn;
      const prompt = await reading;
      const { agent } = this.#conversation;
      if (agent.state === "running" && !controller.signal.aborted && !this.#commandIn(prompt)) {
        agent.steer(messageOfPrompt(prompt));
        return response;
      }
      await response.catch(() => {});
    }
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, cancelled, this.#environment.signal]);
    const response = this.#take(reading, signal).finally(() => (this.#turn = undefined));
    this.#turn = { controller, response };
    return response;
  }

  cancel(): void {
    this.#turn?.controller.abort();
  }

  async configure(id: string, value: string): Promise<SetSessionConfigOptionResponse> {
    await setConfigOption(this.#conversation, id, value, this.#environment.signal);
    const configOptions = await configOptionsOf(this.#conversation);
    // A client may show the mode in either of the protocol's two ways.
    if (id === "mode") await this.#editor.send({ sessionUpdate: "current_mode_update", currentModeId: value });
    await this.#editor.send({ sessionUpdate: "config_option_update", configOptions });
    return { configOptions };
  }

  async close(): Promise<void> {
    this.cancel();
    await this.#turn?.response.catch(() => {});
    await this.#conversation[Symbol.asyncDispose]();
  }

  get #conversation(): Conversation {
    if (!this.#opened) throw new Error("The session is not open yet.");
    return this.#opened;
  }

  #attended(): AttendedEnvironment {
    return {
      ...this.#environment,
      notice: (notice) => void this.#editor.notice(notice),
      renderer: { onEvent: (event) => this.#onEvent(event) },
      person: {
        remote: true,
        approve: this.#approve,
        confirm: (question, signal) =>
          this.#editor.confirm(this.#opened?.agent.safety.maskData(question) ?? question, signal),
        status(): void {},
        submit: (text) => void this.#submitted.push(text),
      },
    };
  }

  readonly #approve: ApprovalHandler = async (request, { call, signal }) => {
    const { agent, settings } = this.#conversation;
    const change = await proposedChange(call, async (path) =>
      this.#buffers.current(openFile(settings.cwd, path), path, settings.cwd, signal),
    );
    const shown = { ...this.#updates.call(call), content: change ? [this.#updates.diff(change)] : [] };
    return this.#editor.approve(agent.safety.maskData(request), agent.safety.maskData(shown), signal);
  };

  async #onEvent(event: AgentEvent): Promise<void> {
    for (const update of this.#updates.ofEvent(event)) await this.#editor.send(update);
    if (event.type === "notice") await this.#editor.notice(event);
    if (event.type === "retry") {
      await this.#editor.notice({ level: "warning", message: `${event.error.message} Trying again.` });
    }
    if (event.type === "agent_end" || event.type === "turn_start") await this.#reportUsage();
  }

  async #reportUsage(): Promise<void> {
    const { agent, cost } = this.#conversation;
    const size = agent.model.contextWindow;
    if (!size) return;
    const spent = cost === null ? undefined : { amount: cost, currency: "USD" };
    await this.#editor.send({
      sessionUpdate: "usage_update",
      used: Math.round(viewOf(agent.messages).size(0)),
      size,
      cost: spent,
    });
  }

  async #offerCommands(): Promise<void> {
    const availableCommands = slashCommands(this.#conversation).map(({ name, description }): AvailableCommand => ({
      name,
      description,
      input: { hint: "arguments" },
    }));
    const offered = JSON.stringify(availableCommands);
    if (offered === this.#offered) return;
    this.#offered = offered;
    await this.#editor.send({ sessionUpdate: "available_commands_update", availableCommands });
  }

  /** An unknown `/NAME` stays text. */
  #commandIn({ text }: TypedPrompt): { command: SlashCommand; args: string } | undefined {
    const line = parseCommandLine(text);
    const command = line && slashCommands(this.#conversation).find(({ name }) => name === line.name);
    return command && { command, args: line.args };
  }

  async #take(reading: Promise<TypedPrompt>, signal: AbortSignal): Promise<PromptResponse> {
    const conversation = this.#conversation;
    const { agent } = conversation;
    try {
      const prompt = await reading;
      const wanted = this.#commandIn(prompt);
      if (wanted) await this.#runCommand(wanted.command, wanted.args, signal);
      else this.#submitted.push(prompt.text);
      let response: PromptResponse = { stopReason: "end_turn" };
      for (let { attachments } = prompt; response.stopReason === "end_turn"; attachments = []) {
        const text = this.#submitted.shift();
        // Steering that came too late for its run starts another.
        const next = text === undefined ? [...agent.queued.steering] : [messageOfPrompt({ text, attachments })];
        if (next.length === 0) break;
        if (text === undefined) agent.clearQueues();
        response = promptResponse(await conversation.run(next, signal));
      }
      return signal.aborted ? { ...response, stopReason: "cancelled" } : response;
    } catch (error) {
      if (signal.aborted) return { stopReason: "cancelled" };
      throw error instanceof PhiError ? Object.assign(error, { message: conversation.mask(error.message) }) : error;
    } finally {
      // What was waiting assumed that the turn would end well.
      this.#submitted.length = 0;
      agent.clearQueues();
      await this.#offerCommands();
    }
  }

  /** What a command shows is its answer, and an error that it reports fails the prompt. */
  async #runCommand(command: SlashCommand, args: string, signal: AbortSignal): Promise<void> {
    const say = (text: string): void => void this.#editor.say(this.#conversation.mask(text));
    let failure: string | undefined;
    const ui: CommandUi = {
      whileBusy: (_activity, work) => work(signal),
      notice: (level, message) => (level === "error" ? void (failure = message) : say(message)),
      show: (text) => say(fenced(text)),
      choose: (title, choices) => this.#editor.choose(title, choices, signal),
    };
    await command.run(ui, args);
    if (failure) throw new PhiError("command", failure);
  }
}
