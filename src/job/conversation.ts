import { defaultModelId } from "../../providers/model.ts";
import type { Agent } from "../agent/agent.ts";
import type { Skill } from "../agent/skill-file.ts";
import type { AgentEvent, Notice } from "../core/events.ts";
import type { Prompt } from "../core/messages.ts";
import type { Person } from "../core/person.ts";
import { addSpend, noSpend } from "../core/usage.ts";
import { settingsForModel } from "../settings/endpoint.ts";
import type { Settings } from "../settings/index.ts";
import { UsageError } from "../util/errors.ts";
import type { Awaitable } from "../util/types.ts";
import type { JobEnvironment, JobFeature } from "./feature.ts";
import { figureStore, type SessionFigures } from "./figures.ts";
import { type Job, openJob } from "./job.ts";
import { chooseModel } from "./model.ts";
import type { JobResult } from "./result.ts";

export type AttendedEnvironment = JobEnvironment & { person: Person };

export type SwitchReason = "new" | "resume";

/** What a slash command can ask of the front end. */
export interface CommandUi {
  /** Shows the activity while the work lasts, and lets the person stop it. */
  whileBusy(activity: string, work: (signal: AbortSignal) => Promise<void>): Promise<void>;
  notice(level: Notice["level"], message: string): void;
  show(text: string): void;
  choose(
    title: string,
    choices: readonly { value: string; label: string; description?: string }[],
  ): Promise<string | undefined>;
}

export interface SlashCommand<Ui = CommandUi> {
  /** Without the slash. */
  name: string;
  description: string;
  /** On a bare `/name`, let the person type on. */
  needsArgs?: boolean;
  /** Refused while other work is in progress. */
  needsIdle?: boolean;
  /** `args` is the text after the name. A throw is shown as an error. */
  run(ui: Ui, args: string): Awaitable<void>;
}

/** What a feature adds to a conversation. Its `open` takes the place of the feature's own. */
export interface ConversationPlugin extends Pick<JobFeature, "open"> {
  commands?: readonly SlashCommand[];
  /** Commands that the user's own code defines. They never replace one of phi's. */
  userCommands?(): SlashCommand[];
  /** Further models to offer, as `BACKEND/ID`. */
  models?(): string[];
  /** Returns a reason to stay in the present session. */
  vetoSwitch?(reason: SwitchReason, sessionId?: string): Promise<string | undefined>;
  onSwitch?(reason: SwitchReason | "startup", sessionId: string): void;
}

interface OpenSession {
  job: Job;
  /** As they were stored when it was opened. */
  stored?: SessionFigures;
  /** USD, up to the run in progress. */
  cost: number | null;
}

/** A person's work over many prompts. Each session has a job of its own; plugins and the person's choices carry over. */
export class Conversation implements AsyncDisposable {
  readonly settings: Settings;
  readonly environment: AttendedEnvironment;
  readonly plugins: ConversationPlugin[] = [];
  /** Released after the last job. */
  readonly resources = new AsyncDisposableStack();
  readonly #features: JobFeature[] = [];
  #session?: OpenSession;
  #runSpend = noSpend();
  #modelSettings: Settings;

  static async open(settings: Settings, environment: AttendedEnvironment, signal: AbortSignal): Promise<Conversation> {
    await using unlessOpened = new AsyncDisposableStack();
    const conversation = unlessOpened.use(new Conversation(settings, environment));
    // Fails at once if there is no model, before any plugin is started.
    if (!conversation.settings.model) await chooseModel(conversation.settings, environment);
    for (const feature of environment.features) {
      const plugin = (await feature.attach?.(conversation)) ?? {};
      conversation.plugins.push(plugin);
      conversation.#features.push({ ...feature, ...plugin });
    }
    await conversation.#enter(conversation.settings, "startup", signal);
    unlessOpened.move();
    return conversation;
  }

  private constructor(settings: Settings, environment: AttendedEnvironment) {
    const model = settings.model ?? defaultModelId(environment.env);
    this.#modelSettings = this.settings = { ...settings, model };
    this.environment = environment;
  }

  get agent(): Agent {
    return this.#open.job.agent;
  }

  get skills(): readonly Skill[] {
    return this.#open.job.skills;
  }

  get figures(): SessionFigures | undefined {
    return this.#open.job.figures() ?? this.#open.stored;
  }

  get cost(): number | null {
    return addSpend({ ...noSpend(), cost: this.#open.cost }, this.#runSpend).cost;
  }

  mask(text: string): string {
    return this.#session?.job.agent.safety.mask(text) ?? text;
  }

  async run(prompt: Prompt, signal: AbortSignal): Promise<JobResult> {
    signal.throwIfAborted();
    return this.#open.job.run(prompt, { signal });
  }

  async useModel(name: string, signal: AbortSignal): Promise<void> {
    const settings = settingsForModel(this.settings, name, this.environment.env);
    const chosen = await chooseModel({ ...settings, fallback: [] }, { ...this.environment, signal });
    chosen.maskWith(this.agent.safety);
    this.agent.model = chosen.model;
    this.#modelSettings = settings;
  }

  /** Goes to a stored session, or with no id to a new one. If that fails, the present one stays open. */
  async switchTo(id: string | undefined, signal: AbortSignal): Promise<void> {
    const reason = id ? "resume" : "new";
    for (const plugin of this.plugins) {
      const veto = await plugin.vetoSwitch?.(reason, id);
      if (veto) throw new UsageError(veto);
    }
    const { thinking, safety } = this.agent;
    const chosen = { thinking, mode: safety.mode, session: id, continue: false, fork: false };
    await this.#enter({ ...this.#modelSettings, ...chosen }, reason, signal);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await using _resources = this.resources;
    await this.#session?.job[Symbol.asyncDispose]();
  }

  get #open(): OpenSession {
    if (!this.#session) throw new Error("No session is open yet.");
    return this.#session;
  }

  async #enter(settings: Settings, reason: SwitchReason | "startup", signal: AbortSignal): Promise<void> {
    const job = await openJob(settings, { ...this.environment, features: this.#features }, { signal });
    const { sessionId, messages, safety } = job.agent;
    await safety.keepProcesses((notice) => this.environment.notice(notice));
    const stored = messages.length > 0 ? await (await figureStore(this.environment))?.load(sessionId) : undefined;
    const previous = this.#session;
    this.#session = { job, stored, cost: stored ? stored.cost : 0 };
    job.agent.subscribe((event) => this.#count(event));
    for (const plugin of this.plugins) plugin.onSwitch?.(reason, sessionId);
    await previous?.job[Symbol.asyncDispose]();
  }

  #count(event: AgentEvent): void {
    if (event.type === "turn_end") this.#runSpend = addSpend(this.#runSpend, event);
    if (event.type !== "agent_end") return;
    // The run's own total also has what was spent between turns.
    this.#runSpend = event;
    this.#open.cost = this.cost;
    this.#runSpend = noSpend();
  }
}
