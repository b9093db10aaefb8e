import { workIn } from "../../changes/work.ts";
import type { PendingCall } from "../../core/hooks.ts";
import { textBlock } from "../../core/messages.ts";
import { displayDetails, type ToolResult } from "../../core/tool.ts";
import { onAbort, untilAborted } from "../../util/async.ts";
import { messageOf, orUndefined, PhiError, UsageError } from "../../util/errors.ts";
import { listPaths } from "../../util/paths.ts";
import { removeLargeTree, removeTree } from "../../util/remove.ts";
import type { JobResult } from "../result.ts";
import { type Earlier, earlierIn, failedRunOf } from "./carry-on.ts";
import { handOver } from "./hand-over.ts";
import { retryKeyOf, TrackedRun, type WorkSetup } from "./tracked-run.ts";
import type { Tracker } from "./tracker.ts";

/** How long the saving may go on after a signal. The process is given a little longer. */
const SAVING_BUDGET_MS = 6000;

/** Follows what a job changes, saves it for `--continue` and `phi undo`, and hands it over. */
export class JobWork implements AsyncDisposable {
  readonly wantsPatch: boolean;
  /** Set at the end of a run, if a patch was wanted. */
  patch?: Uint8Array;
  /** Outside a repository, the files whose content is worth saving. Set it before the first `tracker`. */
  keeps: (path: string) => boolean = () => false;
  readonly #setup: WorkSetup;
  #earlier?: Earlier;
  #run?: Promise<TrackedRun | undefined>;
  /** Whether there may be work that has not been saved. */
  #isUnsaved = false;
  /** Whether the state holds work that the user was to get and did not. */
  #isUndelivered = false;

  constructor(setup: WorkSetup) {
    this.#setup = setup;
    this.#earlier = setup.earlier;
    this.wantsPatch = setup.wantsPatch ?? false;
  }

  /** The path from the tree's root to the working directory. */
  get prefix(): string {
    const { job, source } = this.#setup;
    return job.origin?.folder ?? source?.prefix ?? "";
  }

  /** Notes the starting state, if that has not been done. Nothing where it cannot be, and no setting needs it. */
  async tracker(signal?: AbortSignal): Promise<Tracker | undefined> {
    return (await (this.#run ??= this.#start(signal)))?.tracker;
  }

  /** The last run's changes as a patch, whether or not one was asked for. */
  async diff(): Promise<Uint8Array | undefined> {
    return this.patch ?? (this.#setup.source && (await (await this.#run)?.tracker.snapshot())?.bytes);
  }

  /** Call before the model's code runs outside a tool call, as in a check. */
  async beforeCode(): Promise<void> {
    this.#isUnsaved = true;
    await (await this.#run)?.guard(true);
  }

  /** What a person changed before the first prompt is not the model's. */
  async onStart(): Promise<void> {
    if (this.#setup.job.environment.person && !this.#isUnsaved) this.#run = undefined;
    // Extensions and other programs may write without a tool call.
    (await this.#run)?.tracker.forget();
  }

  async beforeCall({ tool, input }: PendingCall): Promise<void> {
    const [access, tracker] = [tool.access?.(input), await this.tracker()];
    if (!tracker) return;
    this.#isUnsaved = true;
    this.#setup.job.environment.delayExit?.();
    await tracker.beforeChange(access);
    await (await this.#run)?.guard(access?.kind !== "write");
  }

  async afterCall({ tool, input, result }: PendingCall & { result: ToolResult }): Promise<ToolResult | undefined> {
    const [access, tracker] = [tool.access?.(input), (await this.#run)?.tracker];
    await tracker?.afterChange(access, displayDetails(result).exitCode === 0);
    const path = this.wantsPatch && access?.kind === "write" && !result.isError && tracker?.inTree(access.path);
    if (!tracker || !path || !(await tracker.isIgnored(path))) return undefined;
    const note = `Git ignores ${path}, so the patch will lack this change. A new file that the job needs can be added with git add -f.`;
    return { ...result, content: [...result.content, textBlock(note)] };
  }

  async finish(result: JobResult): Promise<Partial<JobResult> | undefined> {
    const { job, isRequired } = this.#setup;
    const run = await this.#run?.catch(() => undefined);
    if (!run) return undefined;
    job.environment.delayExit?.();
    const late = new AbortController();
    const problem = new PhiError("patch", "There was no time to save the work after the signal.");
    using _deadline = onAbort(job.environment.signal, () =>
      setTimeout(() => late.abort(problem), SAVING_BUDGET_MS).unref(),
    );
    try {
      return await untilAborted(this.#save(run, result), late.signal);
    } catch (error) {
      if (isRequired) throw error;
      return void this.#warn(`Cannot save this run's changes for phi undo. ${messageOf(error)}`);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { job, state, privateCopy } = this.#setup;
    await this.#run?.then((run) => run?.tracker.idle).catch(() => undefined);
    if (this.#isUnsaved && (state.readRunning() || job.role)) {
      // The next run of the session, or `phi undo`, saves what this one could not.
      if (!privateCopy) return;
      privateCopy.isKept = true;
      return this.#warn(`Kept the work, as it is in no patch: ${privateCopy.written.path}`);
    }
    await removeLargeTree(state.running);
    const record = orUndefined(() => state.read());
    if (this.#isUndelivered) {
      return this.#warn(`Kept the work, as it is in no patch: ${workIn(state.saved, []).after.path}`);
    }
    const hasChanges =
      record && state.work(record).paths.length + record.histories.length + Object.keys(record.unsaved).length > 0;
    const isWanted =
      record &&
      (record.removed.length > 0 || record.isUndone || record.retryKey !== undefined || (job.session && !job.origin));
    if (!hasChanges || !isWanted) removeTree(state.folder);
  }

  async #start(signal?: AbortSignal): Promise<TrackedRun | undefined> {
    const { job, source, state, isRequired, privateCopy } = this.#setup;
    if (!isRequired && (!source || privateCopy)) return undefined;
    try {
      if (job.environment.person) this.#earlier = await earlierIn(state, job.environment.env);
      const retryKey = retryKeyOf(this.#setup);
      const failed = !this.#earlier && retryKey ? await failedRunOf(state, retryKey, job.environment.env) : undefined;
      const run = await TrackedRun.start(this.#setup, {
        earlier: (this.#earlier ??= failed),
        keeps: this.keeps,
        signal,
      });
      const inherited = failed ? (await run.tracker.inspect(signal)).paths : [];
      if (inherited.length > 0) {
        this.#warn(
          `The changes that failed run ${failed?.state.id} left count as this run's: ${listPaths(inherited)}. Commit them to make them yours.`,
        );
      }
      return run;
    } catch (error) {
      signal?.throwIfAborted();
      const message = `Cannot save the starting state. ${messageOf(error)}`;
      if (isRequired) throw new UsageError(message, { cause: error });
      return void this.#warn(`${message} phi undo cannot take this run back.`);
    }
  }

  async #save(run: TrackedRun, result: JobResult): Promise<Partial<JobResult>> {
    const { job, state, source, isReported } = this.#setup;
    const { changed, removed } = await this.#store(run, result);
    const handed = this.wantsPatch ? await this.#handOver(run.tracker, result) : {};
    // A person goes on editing between prompts, so each prompt has a start of its own.
    if (job.environment.person) {
      this.#run = undefined;
      removeTree(state.running);
    }
    return { ...(isReported && source && { changed }), ...(removed?.length && { removed }), ...handed };
  }

  async #store(run: TrackedRun, result: JobResult): Promise<Pick<JobResult, "changed" | "removed">> {
    const [{ state, privateCopy }, earlier] = [this.#setup, this.#earlier];
    const { paths, removed } = await run.save(result);
    this.#isUnsaved = false;
    this.#isUndelivered = privateCopy !== undefined && paths.length > 0;
    // A third start goes on from this one.
    if (earlier?.record.retryKey && earlier.state !== state) {
      earlier.state.update({ ...earlier.record, retryKey: undefined });
    }
    if (removed.some((path) => !earlier?.record.removed.includes(path))) {
      this.#warn(`This run removed uncommitted work: ${listPaths(removed)}. To get it back: phi undo ${state.id}`);
    }
    return { changed: paths, removed };
  }

  async #handOver(tracker: Tracker, result: JobResult): Promise<Partial<JobResult>> {
    const snapshot = tracker.proven ?? (await tracker.snapshot());
    this.patch = await snapshot.bytes;
    const handed = await handOver(this.#setup, snapshot, result);
    this.#isUndelivered = false;
    return handed;
  }

  #warn(message: string): void {
    const { job, safety } = this.#setup;
    job.environment.notice({ level: "warning", message: safety.mask(message) });
  }
}
