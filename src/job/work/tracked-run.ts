import { symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { Baseline } from "../../changes/baseline.ts";
import { Folder } from "../../changes/folder.ts";
import { backUpHistory } from "../../changes/history.ts";
import type { GitPlace } from "../../changes/private-index.ts";
import { gitIn } from "../../copy/git-folder.ts";
import type { PrivateCopy } from "../../copy/private-copy.ts";
import { redirected } from "../../copy/redirect.ts";
import { Checkout } from "../../git/checkout.ts";
import { recordsOf } from "../../git/run.ts";
import type { Safety } from "../../safety/index.ts";
import { givenWith, hasTrait } from "../../settings/setting.ts";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { phiHome, tempRoot } from "../../util/folders.ts";
import { isWithin, listPaths, realPath } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import { filesDownstream } from "../pipeline-logs.ts";
import type { JobResult } from "../result.ts";
import type { CopySetup } from "../working-copy.ts";
import { type Earlier, replayWork, rewindHistory, rewindStart } from "./carry-on.ts";
import type { HiddenFiles } from "./hidden.ts";
import { saveRun } from "./save.ts";
import { historyWork, POOL_SOURCE, type RunningRecord, type SavedState, type StateRecord } from "./saved-state.ts";
import { Tracker } from "./tracker.ts";

export interface WorkSetup {
  job: CopySetup;
  safety: Safety;
  /** Absent outside a repository. */
  source?: Checkout;
  privateCopy?: PrivateCopy;
  hidden?: HiddenFiles;
  state: SavedState;
  earlier?: Earlier;
  /** Whether a setting needs the changes, so that the job fails if they cannot be told. */
  isRequired?: boolean;
  /** Whether the result lists them. */
  isReported?: boolean;
  wantsPatch?: boolean;
  /** Whether the copy's work is to stay out of the checkout. */
  isThrowaway?: boolean;
}

export interface StartOptions {
  earlier?: Earlier;
  /** Outside a repository, the files whose content is worth saving. */
  keeps: (path: string) => boolean;
  signal?: AbortSignal;
}

/** Two jobs in place with the same patch, or the same check, are one job that was started again. */
export function retryKeyOf({ job: { settings, environment }, privateCopy }: WorkSetup): string | undefined {
  const checks = (["runsCommand", "needsChanges"] as const).flatMap((trait) =>
    givenWith(trait, environment.table, settings),
  );
  if (privateCopy || environment.person || environment.scriptedModel || checks.length === 0) return undefined;
  return Bun.SHA256.hash(JSON.stringify(settings.patch ?? [settings.cwd, checks]), "hex");
}

function placeOf({ job: { settings, environment }, source, privateCopy }: WorkSetup): GitPlace {
  return (
    privateCopy?.place ?? {
      root: source?.root ?? realPath(settings.cwd),
      env: environment.env,
      addDirs: settings.addDirs,
    }
  );
}

async function takeBaseline(setup: WorkSetup, keeps: StartOptions["keeps"], signal?: AbortSignal): Promise<Baseline> {
  const { job, source, privateCopy: copy, state } = setup;
  const [place, overlay] = [placeOf(setup), copy?.isOverlay ? copy : undefined];
  const common = { folder: state.running, place, overlay, signal };
  if (!source) return Baseline.take({ ...common, keeps });
  if (!copy) {
    const backupOf = (gitDir: string): string =>
      isWithin(gitDir, source.commonDir)
        ? join(state.poolFor(source.commonDir), relative(source.commonDir, gitDir))
        : state.poolFor(gitDir);
    return Baseline.take({ ...common, checkout: source, backupOf });
  }
  const inCopy = { ...common, original: new Folder(source.root) };
  const base = overlay && (await job.role?.base.copy.work?.tracker());
  if (base) return base.baseline.fork(inCopy);
  if (job.origin?.commit === undefined) return Baseline.take({ ...inCopy, checkout: source });
  // The source's index is of another commit, but its objects outlast whatever happens to the copy.
  const checkout = await Checkout.find({ ...place, cwd: place.root });
  return Baseline.take({ ...inCopy, checkout, backupOf: () => source.commonDir });
}

/** The stretch from one starting state to the saving of what has changed since. */
export class TrackedRun {
  readonly tracker: Tracker;
  readonly #setup: WorkSetup;
  readonly #earlier?: Earlier;
  readonly #running: RunningRecord;
  /** Whether this run's start lies before all the work that the session's state holds. */
  #carriesEarlier = false;
  /** How many files had a backup when the run was last marked as running. */
  #markedBackups?: number;
  #historySaved?: Promise<void>;

  static async start(setup: WorkSetup, { earlier, keeps, signal }: StartOptions): Promise<TrackedRun> {
    if (!setup.source && earlier && !earlier.record.isPartial) {
      throw new UsageError(`An earlier run removed the repository. To get it back: phi undo ${earlier.state.id}`);
    }
    removeTree(setup.state.running);
    const baseline = await takeBaseline(setup, keeps, signal);
    const run = new TrackedRun(setup, baseline, earlier);
    await run.#carryOn();
    return run;
  }

  private constructor(setup: WorkSetup, baseline: Baseline, earlier: Earlier | undefined) {
    const {
      job: { settings, environment },
      safety,
      privateCopy: copy,
      state,
    } = setup;
    const [{ logFiles = [], env, table }, place] = [environment, placeOf(setup)];
    const outputs = givenWith("outputFile", table, settings).map(({ value }) => String(value));
    const inCopy = (path: string): string =>
      copy ? redirected(realPath(path), copy.source.root, place.root) : realPath(path);
    this.#setup = setup;
    this.#earlier = earlier;
    this.#running = {
      root: copy?.source.root ?? place.root,
      retryKey: retryKeyOf(setup),
      copy: copy?.folder,
      isPartial: !setup.source,
      histories: [],
    };
    this.tracker = new Tracker({
      ...{ baseline, place, copy, safety, folder: state.running, allow: settings.allow },
      isJudged: setup.wantsPatch === true && hasTrait("judgesRun", table, settings),
      hidden: new Set(setup.hidden?.paths),
      phisOwn: () => [phiHome(env), tempRoot(env), ...outputs, ...logFiles, ...filesDownstream(logFiles)].map(inCopy),
      warn: (message) => environment.notice({ level: "warning", message }),
    });
  }

  /** Call before the model's work or code runs. With `runsCode`, that could reach the repository too. */
  async guard(runsCode: boolean): Promise<void> {
    const { job, privateCopy, state } = this.#setup;
    // A batch runs a killed task again, and a try is never continued.
    if (job.origin || job.role) return;
    if (runsCode && !privateCopy) await (this.#historySaved ??= this.#saveHistory());
    const { baseline } = this.tracker;
    if (this.#markedBackups === baseline.backups.records.size) return;
    baseline.store();
    state.markRunning(this.#running);
    this.#markedBackups = baseline.backups.records.size;
  }

  /** Stores what has changed in the session's state. */
  async save(result: JobResult): Promise<StateRecord> {
    const [{ job, state, safety }, { tracker }] = [this.#setup, this];
    // What an earlier run did to the repository stays on record.
    if (this.#earlier?.record.histories.length) await this.guard(true);
    const [found, commits] = await Promise.all([tracker.inspect(), this.#commits()]);
    const { paths, after } = tracker.proven?.work ?? { paths: found.paths };
    const { record, earlierId } = await saveRun(state, {
      ...{ baseline: tracker.baseline, after, running: this.#running, env: job.environment.env },
      changes: { ...found, paths: [...paths] },
      commits: safety.maskData([...(this.#earlier?.record.commits ?? []), ...commits]),
      leftOut: this.#running.copy
        ? []
        : [...tracker.inherited, ...(tracker.untracked.lastChanged ?? (await tracker.untracked.changed()).untracked)],
      succeeded: result.exitCode === 0,
      carriesEarlier: this.#carriesEarlier,
    });
    this.#carriesEarlier = true;
    if (earlierId) {
      job.environment.notice({ level: "info", message: `The session's earlier state is kept as ${earlierId}.` });
    }
    return record;
  }

  async #carryOn(): Promise<void> {
    const [earlier, { job, privateCopy }] = [this.#earlier, this.#setup];
    if (!earlier || (earlier.record.inCopy && !privateCopy)) return;
    const carry = earlier.record.inCopy ? replayWork : rewindStart;
    const { isWhole, conflicts } = await carry(earlier, this.tracker, job.environment.env);
    this.#carriesEarlier = isWhole;
    this.tracker.forget();
    if (conflicts.length === 0) return;
    const message = `You have changed ${listPaths(conflicts)} since the last run, so its changes there are left out.`;
    job.environment.notice({ level: "warning", message });
  }

  async #saveHistory(): Promise<void> {
    const { state } = this.#setup;
    const { checkouts } = this.tracker.baseline;
    // A submodule's git folder lies in its parent's.
    const isOutermost = (checkout: Checkout, index: number): boolean =>
      !checkouts.slice(0, index).some(({ commonDir }) => isWithin(checkout.commonDir, commonDir));
    for (const checkout of checkouts.filter(isOutermost)) {
      const [{ before }, pool] = [
        historyWork(state.running, { gitDir: checkout.commonDir }),
        state.poolFor(checkout.commonDir),
      ];
      const history = backUpHistory(checkout, before, pool);
      orUndefined(() => symlinkSync(checkout.commonDir, join(pool, POOL_SOURCE)));
      if (this.#earlier && !(await rewindHistory(this.#earlier, history, before))) this.#carriesEarlier = false;
      this.#running.histories.push(history);
    }
    this.#markedBackups = undefined;
  }

  /** The messages of the commits that the model made in a copy. One with hidden files starts with a commit of phi's. */
  async #commits(): Promise<string[]> {
    const [{ privateCopy }, head] = [this.#setup, this.tracker.baseline.repositories[0]?.record.head];
    if (!privateCopy || !head || this.tracker.commands === 0) return [];
    const args = ["log", "-z", "--reverse", "--format=%B", "--min-parents=1", "--ignore-missing", "HEAD", `^${head}`];
    return gitIn(privateCopy.place, args).then(
      (output) => recordsOf(output).map((message) => message.trim()),
      () => [],
    );
  }
}
