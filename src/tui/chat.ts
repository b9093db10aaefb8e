import { defaultModelId, splitModelId } from "../../providers/model.ts";
import type { Agent } from "../agent/agent.ts";
import type { Skill } from "../agent/skill-file.ts";
import { UsageError } from "../core/errors.ts";
import type { AgentEvent } from "../core/events.ts";
import type { Prompt } from "../core/messages.ts";
import { addSpend, noSpend } from "../core/usage.ts";
import type { ExtensionHost, SwitchReason } from "../extensions/host.ts";
import { configuredExtensions } from "../job/features/extensions-part.ts";
import type { JobHost, Person } from "../job/host.ts";
import { type Job, openJob } from "../job/job.ts";
import { chooseModel } from "../job/model.ts";
import type { JobResult } from "../job/result.ts";
import type { Settings } from "../job/settings/index.ts";
import { MetricsStore } from "../job/stored-metrics.ts";
import type { SessionMetrics } from "../metrics/record.ts";

/** A config may have these for the sake of `phi run`. A person works in their own checkout, and reads prose. */
const UNATTENDED_ONLY = { worktree: false, setup: undefined, schema: undefined, commands: [] };

export type AttendedHost = JobHost & { person: Person };

interface OpenSession {
  job: Job;
  metrics?: SessionMetrics;
  /** USD, up to the run in progress. */
  cost: number | null;
}

/** The session that the person is in. Each has a job of its own; the extensions and the person's choices carry over. */
export class Chat implements AsyncDisposable {
  readonly settings: Settings;
  readonly host: AttendedHost;
  readonly extensions: ExtensionHost;
  #session?: OpenSession;
  #runSpend = noSpend();
  #model?: string;

  static async open(settings: Settings, host: AttendedHost, signal: AbortSignal): Promise<Chat> {
    await using unlessOpened = new AsyncDisposableStack();
    const chat = unlessOpened.use(new Chat(settings, host));
    // Fails at once if there is no model, before any extension is started.
    if (!chat.settings.model) await chooseModel(chat.settings, host, signal);
    await chat.extensions.reload();
    await chat.#enter(chat.settings, "startup", signal);
    unlessOpened.move();
    return chat;
  }

  private constructor(settings: Settings, host: AttendedHost) {
    this.settings = { ...settings, ...UNATTENDED_ONLY, model: settings.model ?? defaultModelId(host.env) };
    this.extensions = configuredExtensions({ settings, host, cwd: settings.cwd, mask: (text) => this.mask(text) });
    this.host = { ...host, extensions: this.extensions };
  }

  get agent(): Agent {
    return this.#open.job.agent;
  }

  get skills(): readonly Skill[] {
    return this.#open.job.skills;
  }

  get metrics(): SessionMetrics | undefined {
    return this.#open.metrics;
  }

  get cost(): number | null {
    return addSpend({ ...noSpend(), cost: this.#open.cost }, this.#runSpend).cost;
  }

  mask(text: string): string {
    return this.#session?.job.agent.safety.mask(text) ?? text;
  }

  async run(prompt: Prompt, signal: AbortSignal): Promise<JobResult> {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => void this.agent.abort());
    return this.#open.job.run(prompt);
  }

  async useModel(name: string, signal: AbortSignal): Promise<void> {
    const { safety } = this.agent;
    const chosen = await chooseModel({ ...this.#settingsFor(name), fallback: [] }, this.host, signal);
    for (const secret of chosen.secrets) safety.addSecret(secret);
    chosen.onSecret = (secret) => safety.addSecret(secret);
    this.agent.model = chosen.model;
    this.#model = name;
  }

  /** Goes to a stored session, or with no id to a new one. If that fails, the present one stays open. */
  async switchTo(id: string | undefined, signal: AbortSignal): Promise<void> {
    const reason = id ? "resume" : "new";
    const veto = await this.extensions.vetoSwitch(reason, id);
    if (veto) throw new UsageError(veto);
    const { thinking = "off", safety } = this.agent;
    const chosen = { thinking, mode: safety.mode, session: id, continue: false, fork: false };
    await this.#enter({ ...this.#settingsFor(this.#model), ...chosen }, reason, signal);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#session?.job[Symbol.asyncDispose]();
    await this.extensions[Symbol.asyncDispose]();
  }

  get #open(): OpenSession {
    if (!this.#session) throw new Error("No session is open yet.");
    return this.#session;
  }

  /** The address, key and headers that phi was started with go to no other backend. */
  #settingsFor(model: string | undefined): Settings {
    const { settings } = this;
    if (!model || model === settings.model) return settings;
    const sameBackend = settings.model?.startsWith(`${splitModelId(model).backend}/`);
    const endpoint = sameBackend ? {} : { baseUrl: undefined, apiKey: undefined, headers: [] };
    return { ...settings, ...endpoint, model, contextWindow: undefined };
  }

  async #enter(settings: Settings, reason: SwitchReason | "startup", signal: AbortSignal): Promise<void> {
    const onMetrics = (metrics: SessionMetrics): void => void (this.#open.metrics = metrics);
    const job = await openJob(settings, { ...this.host, onMetrics }, signal);
    const { sessionId, messages } = job.agent;
    const store = new MetricsStore(this.host.env);
    const metrics = messages.length > 0 ? await store.readFile(sessionId).catch(() => undefined) : undefined;
    const previous = this.#session;
    this.#session = { job, metrics, cost: metrics ? metrics.estimated_cost : 0 };
    job.agent.subscribe((event) => this.#count(event));
    this.extensions.switchSession(reason, sessionId);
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
