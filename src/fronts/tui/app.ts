import { parseKey } from "@earendil-works/pi-tui";
import type { AgentEvent } from "../../core/events.ts";
import { type InputBlock, textBlock, userMessage } from "../../core/messages.ts";
import type { Person } from "../../core/person.ts";
import type { Workspace } from "../../core/workspace.ts";
import { parseCommandLine } from "../../job/conversation-commands.ts";
import { type AttendedEnvironment, Conversation } from "../../job/conversation.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import { MAX_INPUT_BYTES } from "../../job/prompt.ts";
import type { Settings } from "../../settings/index.ts";
import { confineTo } from "../../settings/setting.ts";
import { untilAborted } from "../../util/async.ts";
import { messageOf } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { formatBytes } from "../../util/text.ts";
import { VERSION } from "../../util/version.ts";
import { localWorkspace } from "../../workspace/local.ts";
import type { CommandContext } from "./commands/command.ts";
import { commandsOf, openPalette, runCommand } from "./commands/index.ts";
import { completion } from "./completion.ts";
import { footer } from "./footer.ts";
import { Inbox, type Waiting } from "./inbox.ts";
import { clean, label, type Lines, wrap } from "./layout.ts";
import { askApproval, askQuestion, proposedDiff } from "./person.ts";
import { Screen } from "./screen.ts";
import { runInShell } from "./shell.ts";
import { bold, cyan, dim } from "./style.ts";
import { Tasks } from "./tasks.ts";
import { Fixed } from "./transcript/block.ts";
import { typedText } from "./transcript/notes.ts";

export interface AppOptions {
  /** Sent as if it had been typed, once the session is open. */
  prompt?: string;
  environment: JobEnvironment & { signal: AbortSignal };
  /** Called once the screen is up, since it may ask whether to trust the project. */
  loadSettings(environment: JobEnvironment): Promise<Settings>;
}

/** Runs until the person leaves. Gives the session's id if there is something in it to come back to. */
export async function runApp(options: AppOptions): Promise<string | undefined> {
  await using app = new App(options);
  return await app.run();
}

class App implements AsyncDisposable {
  readonly #options: AppOptions;
  readonly #screen: Screen;
  readonly #tasks = new Tasks(() => this.#screen.redraw());
  readonly #inbox = new Inbox();
  readonly #leaving = new AbortController();
  /** The output of `!` commands, for the next prompt. */
  readonly #attachments: InputBlock[] = [];
  /** Absent until the first session is open. `shell` is the person's own, outside the sandbox. */
  #ready?: CommandContext & { shell: Workspace };
  #steerable = false;
  #status = "";
  #askedToLeave = false;

  constructor(options: AppOptions) {
    this.#options = options;
    this.#screen = new Screen(options.environment.env, {
      above: (width) => this.#above(width),
      below: (width) => this.#below(width),
      onKey: (data) => this.#onKey(parseKey(data)),
    });
    this.#screen.composer.onSubmit = (text) => this.#submit(text, "now");
  }

  async run(): Promise<string | undefined> {
    const signal = AbortSignal.any([this.#options.environment.signal, this.#leaving.signal]);
    this.#screen.start();
    this.#submit(this.#options.prompt?.trim() ?? "", "afterwards");
    try {
      await this.#open(signal);
      await untilAborted(new Promise(() => {}), signal);
    } catch (error) {
      this.#options.environment.signal.throwIfAborted();
      if (!signal.aborted) throw error;
    }
    const conversation = this.#ready?.conversation;
    return conversation?.agent.messages.length && !conversation.settings.noSession
      ? conversation.agent.sessionId
      : undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#leaving.abort();
    await using _screen = this.#screen;
    await this.#tasks.stop();
    await Promise.all([this.#ready?.conversation[Symbol.asyncDispose](), this.#ready?.shell.dispose()]);
  }

  async #open(signal: AbortSignal): Promise<void> {
    const screen = this.#screen;
    const environment: AttendedEnvironment = {
      ...this.#options.environment,
      notice: ({ level, message }) => screen.notice(level, message),
      renderer: { onEvent: (event) => this.#onEvent(event) },
      person: this.#person(signal),
    };
    const settings = await this.#options.loadSettings(environment);
    signal.throwIfAborted();
    const conversation = await Conversation.open(confineTo("app", environment.table, settings), environment, signal);
    const shell = localWorkspace({ cwd: settings.cwd, env: environment.env });
    const ready = (this.#ready = {
      ...{ conversation, screen, shell, tasks: this.#tasks },
      submit: (text: string, attachment: InputBlock) => this.#enqueue({ text, attachment, typed: false }),
      leave: () => this.#leaving.abort(),
      showSession: () => this.#showSession(conversation),
    });
    screen.composer.setAutocompleteProvider(completion(() => commandsOf(ready), shell));
    this.#showSession(conversation);
    this.#startNext();
    screen.redraw();
  }

  #person(leaving: AbortSignal): Person {
    return {
      approve: async (request, { call, signal }) => {
        const conversation = this.#ready?.conversation;
        const diff = conversation && conversation.mask((await proposedDiff(call, conversation.settings.cwd)) ?? "");
        const answer = await askApproval(this.#screen, { request, diff, signal });
        if (!answer && !signal.aborted) this.#stop();
        return answer ?? "deny";
      },
      confirm: (question, signal = leaving) => askQuestion(this.#screen, question, signal),
      status: (text) => {
        this.#status = text;
        this.#screen.redraw();
      },
      submit: (text) => this.#enqueue({ text, typed: false }),
    };
  }

  #showSession({ agent, settings, environment }: Conversation): void {
    const { transcript, composer } = this.#screen;
    const { messages, sessionId } = agent;
    const home = `${userHome(environment.env)}/`;
    const folder = `${settings.cwd}/`.startsWith(home) ? `~${settings.cwd.slice(home.length - 1)}` : settings.cwd;
    const facts = [VERSION, label(folder), ...(messages.length > 0 ? [`resumed ${sessionId}`] : [])];
    transcript.add(
      new Fixed((width) => wrap(`${bold("phi")} ${dim(facts.join(" · "))}`, width, { first: cyan("φ ") })),
    );
    transcript.addHistory(messages);
    for (const message of messages) if (message.role === "user") composer.addToHistory(clean(typedText(message)));
    this.#attachments.length = 0;
  }

  #onEvent(event: AgentEvent): void {
    this.#screen.transcript.onEvent(event);
    this.#tasks.onEvent(event);
    this.#screen.redraw();
  }

  #above(width: number): Lines {
    const idleHint = "Ask anything · / commands · @ files · ctrl+k menu";
    this.#screen.composer.placeholder = this.#steerable ? "enter to steer · tab to queue a follow-up" : idleHint;
    return [...this.#tasks.render(width), ...this.#inbox.render(this.#ready?.conversation.agent, width)];
  }

  #below(width: number): Lines {
    const text = this.#screen.composer.getText();
    if (this.#askedToLeave) return ["  Press ctrl+c again to leave"];
    if (text.startsWith("!!")) return [dim("  Your own shell · the model will not see this")];
    if (text.startsWith("!")) return [dim("  Your own shell · the model will see the output, unless you type !!")];
    return this.#ready ? footer(this.#ready.conversation, this.#status, width) : [dim("  Starting…")];
  }

  #onKey(key: string | undefined): boolean {
    const { composer, transcript } = this.#screen;
    const text = composer.getText();
    const askedToLeave = this.#askedToLeave;
    this.#askedToLeave = false;
    if (composer.isShowingAutocomplete() && (key === "escape" || key === "tab")) return false;

    if (key === "escape") this.#stop();
    else if (key === "tab" && this.#steerable && /^[^/!]/.test(text)) this.#submit(composer.take(), "afterwards");
    else if (key === "ctrl+k" && this.#ready) this.#attempt(openPalette(this.#ready));
    else if (key === "ctrl+o") transcript.toggleRecent();
    else if (key === "ctrl+z") this.#screen.suspend();
    else if (key === "ctrl+d" && !text) this.#leaving.abort();
    else if (key !== "ctrl+c") return false;
    else if (text) composer.addToHistory(composer.take());
    else if (this.#tasks.busy) this.#stop();
    else if (askedToLeave) this.#leaving.abort();
    else this.#askedToLeave = true;
    return true;
  }

  #submit(text: string, when: "now" | "afterwards"): void {
    if (!text) return;
    if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
      return this.#screen.notice("error", `A prompt may have ${formatBytes(MAX_INPUT_BYTES)}. Name a file instead.`);
    }
    this.#screen.composer.addToHistory(text);
    const ready = this.#ready;
    if (ready && parseCommandLine(text)) this.#attempt(runCommand(text, ready));
    else if (ready && this.#steerable && when === "now" && !text.startsWith("!")) ready.conversation.agent.steer(text);
    else this.#enqueue({ text, typed: true });
  }

  #enqueue(entry: Waiting): void {
    this.#inbox.push(entry);
    this.#startNext();
    this.#screen.redraw();
  }

  /** Reports a failure in the transcript, and goes on to whatever has been waiting. */
  #attempt(work: Promise<void>): void {
    const report = (message: string): void =>
      this.#screen.notice("error", this.#ready?.conversation.mask(message) ?? message);
    void work.catch((error: unknown) => report(messageOf(error))).then(() => this.#startNext());
  }

  #startNext(): void {
    const ready = this.#ready;
    const next = ready && !this.#tasks.busy && !this.#leaving.signal.aborted && this.#inbox.shift();
    if (!next) return;
    const { text, typed, attachment } = next;
    if (attachment) this.#attachments.push(attachment);
    if (typed && parseCommandLine(text)) return this.#attempt(runCommand(text, ready));
    const work =
      typed && text.startsWith("!")
        ? (signal: AbortSignal) => this.#runShell(text, ready.shell, signal)
        : (signal: AbortSignal) => this.#runPrompt(text, ready.conversation, signal);
    this.#attempt(this.#tasks.run("Running", work));
  }

  async #runShell(line: string, workspace: Workspace, signal: AbortSignal): Promise<void> {
    const command = line.replace(/^!!?\s*/, "");
    if (!command) return;
    const output = await runInShell(command, { workspace, screen: this.#screen, signal });
    if (!line.startsWith("!!")) this.#attachments.push(output);
  }

  async #runPrompt(text: string, conversation: Conversation, signal: AbortSignal): Promise<void> {
    this.#steerable = true;
    let completed = false;
    try {
      const result = await conversation.run(userMessage([...this.#attachments.splice(0), textBlock(text)]), signal);
      completed = result.outcome === "completed";
      if (result.stopReason === "aborted") this.#screen.notice("info", "Stopped.");
      else if (result.error) this.#screen.notice("error", result.error.message);
      else if (result.verify?.passed) this.#screen.notice("info", `Verified with ${result.verify.command}`);
    } finally {
      this.#steerable = false;
      this.#inbox.reclaim(conversation.agent);
      if (!completed) this.#handBack();
    }
  }

  #stop(): void {
    this.#handBack();
    void this.#tasks.stop();
  }

  /** What was waiting assumed that the run would end well, so the person gets to think again. */
  #handBack(): void {
    const { composer } = this.#screen;
    const waiting = this.#inbox.takeAll();
    if (waiting.length > 0) composer.prefix(waiting.join("\n") + (composer.getText() && "\n"));
  }
}
