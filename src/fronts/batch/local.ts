import { defaultModelId } from "../../../providers/model.ts";
import type { Notice } from "../../core/events.ts";
import type { ModelConfig } from "../../core/provider.ts";
import { configuredMcpServers } from "../../features/mcp/servers.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import { chooseModel } from "../../job/model.ts";
import { failure, jobResult } from "../../job/result.ts";
import { hasTries, runJob } from "../../job/run-job.ts";
import { modelsToTry } from "../../job/tries/index.ts";
import type { Settings } from "../../settings/index.ts";
import { untilAborted } from "../../util/async.ts";
import type { Finished, TaskSlot } from "./runner.ts";
import { Scratch } from "./scratch.ts";
import { SharedPrefixes } from "./shared-prefixes.ts";
import { Sources } from "./sources.ts";
import { mayWrite, settingsFor, withAnswerSchema } from "./task-settings.ts";
import { isRemote, type Task } from "./task.ts";
import { Throttle } from "./throttle.ts";

/** Bounds the memory of what has been said. */
const MAX_REMEMBERED_WARNINGS = 1000;

export interface LocalSlot extends TaskSlot, Pick<JobEnvironment, "hooks"> {
  /** See `Sources.find`. */
  scope?: string;
}

/** Runs tasks as jobs in this process. */
export class LocalRunner implements AsyncDisposable {
  readonly #settings: Settings;
  readonly #environment: JobEnvironment;
  readonly sources: Sources;
  readonly #throttle = new Throttle();
  readonly #prefixes = new SharedPrefixes();
  readonly #models = new Map<string, Promise<ModelConfig>>();
  readonly #warned = new Set<string>();
  readonly #scratch: Scratch;
  readonly #closing = new AbortController();
  #firstModel?: string;

  /** Reads the files that the settings name now, before any task could change them. */
  static async open(settings: Settings, environment: JobEnvironment, { confined = false } = {}): Promise<LocalRunner> {
    await configuredMcpServers(settings, environment.signal);
    return new LocalRunner(await withAnswerSchema(settings, environment.signal), environment, confined);
  }

  private constructor(settings: Settings, environment: JobEnvironment, confined: boolean) {
    const [{ env }, { signal }] = [environment, this.#closing];
    this.#settings = settings;
    this.#environment = environment;
    this.#scratch = new Scratch(env);
    this.sources = new Sources({ cwd: settings.cwd, env, signal, confined, scratch: this.#scratch });
  }

  /** Throws for what would fail the task at its start, short of asking a server. Returns the task's models. */
  async check(task: Task): Promise<ModelConfig[]> {
    const settings = this.settingsFor(task);
    if (!needsWorktree(task, settings)) this.sources.folder(task.cwd);
    else if (!task.repo || !isRemote(task.repo)) await this.sources.find(task);
    const ladder = hasTries(settings) ? modelsToTry(settings, this.#environment) : [settings];
    return Promise.all(ladder.map((each) => this.#modelOf(each)));
  }

  #modelOf(settings: Settings): Promise<ModelConfig> {
    const key = JSON.stringify([settings.model, settings.baseUrl, settings.maxCost === undefined]);
    return this.#models.getOrInsertComputed(key, async () => (await chooseModel(settings, this.#environment)).model);
  }

  /** Never throws. */
  async run(task: Task, { rank, signal, hooks = [], scope }: LocalSlot): Promise<Finished> {
    const notice = (each: Notice): void => this.#warn(task, each);
    const environment: JobEnvironment = {
      ...this.#environment,
      signal,
      notice,
      hooks: [this.#prefixes.hooks(), ...hooks, this.#throttle.hooks(rank)],
      renderer: { onEvent: (event) => (event.type === "notice" ? notice(event) : undefined) },
    };
    try {
      const settings = this.settingsFor(task);
      if (!needsWorktree(task, settings)) {
        return await runJob({ ...settings, cwd: this.sources.folder(task.cwd) }, task.prompt, environment);
      }
      const { checkout, commit, provenance } = await untilAborted(this.sources.find(task, scope), signal);
      const folder = checkout.prefix + ((task.repo && task.cwd) ?? "");
      const origin = { checkout, commit, folder, parent: this.#scratch.folder(), tracked: mayWrite(settings) };
      const outcome = await runJob({ ...settings, provenance }, task.prompt, environment, origin);
      // A task whose set-up failed also says what it ran on.
      return { ...outcome, result: { ...provenance, ...outcome.result } };
    } catch (error) {
      return { result: jobResult(signal.aborted ? { stopReason: "aborted" } : failure(error), {}, signal) };
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    return this.#scratch[Symbol.asyncDispose]();
  }

  /** Where the batch has no model at all, its address, key and headers belong to the first task's backend. */
  settingsFor(task: Task): Settings {
    const { env } = this.#environment;
    const hasModel = (this.#settings.model ?? defaultModelId(env)) !== undefined;
    if (hasModel || !task.settings.model) return settingsFor(this.#settings, task, env);
    return settingsFor({ ...this.#settings, model: (this.#firstModel ??= task.settings.model) }, task, env);
  }

  /** What a thousand tasks would all say is said once. */
  #warn(task: Task, { level, message }: Notice): void {
    if (level === "info" || this.#warned.has(message)) return;
    if (this.#warned.size === MAX_REMEMBERED_WARNINGS) this.#warned.clear();
    this.#warned.add(message);
    this.#environment.notice({ level, message: `${task.id}: ${message}` });
  }
}

function needsWorktree({ repo, ref }: Task, settings: Settings): boolean {
  return repo !== undefined || ref !== undefined || mayWrite(settings);
}
