import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { untilAborted } from "../core/async.ts";
import { messageOf, UsageError } from "../core/errors.ts";
import type { Notice } from "../core/events.ts";
import type { ModelConfig } from "../core/provider.ts";
import { readAnswerSchema } from "../job/answer-schema.ts";
import { configuredMcpServers } from "../job/features/mcp.ts";
import { createWorktree } from "../job/git/worktree.ts";
import type { JobHost } from "../job/host.ts";
import { runJob } from "../job/job.ts";
import { chooseModel } from "../job/model.ts";
import { failure, jobResult, verdictOf } from "../job/result.ts";
import type { Settings } from "../job/settings/index.ts";
import { workingDirectory } from "../job/settings/load.ts";
import { isWithin } from "../workspace/paths.ts";
import type { Finished, Turn } from "./runner.ts";
import { Scratch } from "./scratch.ts";
import { Sources } from "./sources.ts";
import { mayWrite, settingsFor } from "./task-settings.ts";
import { isRemote, type Task } from "./task.ts";
import { Throttle } from "./throttle.ts";

/** Bounds the memory of what has been said. */
const MAX_REMEMBERED_WARNINGS = 1000;

export interface LocalTurn extends Turn, Pick<JobHost, "hooks" | "onMetrics"> {
  /** See `Sources.find`. */
  scope?: string;
}

/** Runs tasks as jobs in this process. */
export class LocalRunner implements AsyncDisposable {
  readonly #settings: Settings;
  readonly #host: JobHost;
  readonly #sources: Sources;
  readonly #throttle = new Throttle();
  readonly #models = new Map<string, Promise<ModelConfig>>();
  readonly #warned = new Set<string>();
  readonly #scratch: Scratch;
  readonly #closing = new AbortController();

  /** Reads the files that the settings name now, before any task could change them. */
  static async open(settings: Settings, host: JobHost, { confined = false } = {}): Promise<LocalRunner> {
    await configuredMcpServers(settings, host.signal);
    const answerSchema = settings.schema ? await readAnswerSchema(settings.schema, host.signal) : undefined;
    return new LocalRunner({ ...settings, answerSchema }, host, confined);
  }

  private constructor(settings: Settings, host: JobHost, confined: boolean) {
    const [{ env }, { signal }] = [host, this.#closing];
    this.#settings = settings;
    this.#host = host;
    this.#scratch = new Scratch(env);
    this.#sources = new Sources({ cwd: settings.cwd, env, signal, confined, scratch: this.#scratch });
  }

  /** Throws for what would fail the task at its start, short of asking a server. Returns the task's model. */
  async check(task: Task): Promise<ModelConfig> {
    const settings = settingsFor(this.#settings, task);
    if (!needsWorktree(task, settings)) this.#sources.folder(task.cwd);
    else if (!task.repo || !isRemote(task.repo)) await this.#sources.find(task);
    const choose = async (): Promise<ModelConfig> => (await chooseModel(settings, this.#host)).model;
    return this.#models.getOrInsertComputed(`${settings.model} ${settings.maxCost === undefined}`, choose);
  }

  /** Never throws. */
  async run(task: Task, { rank, signal, hooks = [], onMetrics, scope }: LocalTurn): Promise<Finished> {
    const notice = (each: Notice): void => this.#warn(task, each);
    const host: JobHost = {
      ...this.#host,
      ...{ signal, notice, onMetrics },
      hooks: [...hooks, this.#throttle.hooks(rank)],
      renderer: { onEvent: (event) => (event.type === "notice" ? notice(event) : undefined) },
    };
    try {
      const settings = settingsFor(this.#settings, task);
      if (needsWorktree(task, settings)) return await this.#runInWorktree(task, { settings, host, signal, scope });
      return { result: await runJob({ ...settings, cwd: this.#sources.folder(task.cwd) }, task.prompt, host) };
    } catch (error) {
      return { result: jobResult(verdictOf(signal.aborted ? { stopReason: "aborted" } : failure(error), signal)) };
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    return this.#scratch[Symbol.asyncDispose]();
  }

  async #runInWorktree(
    task: Task,
    job: { settings: Settings; host: JobHost; signal: AbortSignal; scope?: string },
  ): Promise<Finished> {
    const { settings, host, signal } = job;
    const warn = (message: string): void => host.notice({ level: "warning", message });
    const { checkout: source, commit } = await untilAborted(this.#sources.find(task, job.scope), signal);
    const worktree = await createWorktree(source, { signal, commit, parent: this.#scratch.folder() });
    await using cleanUp = new AsyncDisposableStack();
    cleanUp.defer(() => worktree.remove().catch((error: unknown) => warn(`Could not clean up: ${messageOf(error)}`)));

    const { root } = worktree.checkout;
    const wanted = join(root, source.prefix, (task.repo && task.cwd) ?? "");
    if (!commit) mkdirSync(wanted, { recursive: true });
    const cwd = existsSync(wanted) ? workingDirectory(wanted) : undefined;
    // A repository can hold a symlink to anywhere.
    if (!cwd || !isWithin(cwd, root)) throw new UsageError(`${task.cwd ?? source.prefix} is no folder of ${commit}.`);

    const draft = mayWrite(settings) ? join(this.#scratch.folder(), crypto.randomUUID()) : undefined;
    const { patch: written, ...result } = await runJob(
      { ...settings, cwd, worktree: false, patch: draft },
      task.prompt,
      host,
    );
    if (!draft) return { result: { ...result, commit } };
    const patch = existsSync(draft) ? readFileSync(draft) : undefined;
    rmSync(draft, { force: true });
    if (!written && result.turns > 0 && !signal.aborted) {
      cleanUp.move();
      warn(`Kept the worktree, as it holds work that is in no patch: ${this.#scratch.keep(root)}`);
    }
    return { result: { ...result, commit }, patch: patch?.length ? patch : undefined };
  }

  /** What a thousand tasks would all say is said once. */
  #warn(task: Task, { level, message }: Notice): void {
    if (level === "info" || this.#warned.has(message)) return;
    if (this.#warned.size === MAX_REMEMBERED_WARNINGS) this.#warned.clear();
    this.#warned.add(message);
    this.#host.notice({ level, message: `${task.id}: ${message}` });
  }
}

function needsWorktree({ repo, ref }: Task, settings: Settings): boolean {
  return repo !== undefined || ref !== undefined || mayWrite(settings);
}
