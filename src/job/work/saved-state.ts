import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { HistoryRecord } from "../../changes/history.ts";
import { type Work, workIn } from "../../changes/work.ts";
import { writeAtomically } from "../../util/atomic-write.ts";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { tryLock } from "../../util/lock.ts";
import { namesIn, statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import type { Env } from "../../util/types.ts";

const FORMAT = 1;
const STATE_FILE = "state.json";
/** In a checkout's folder of states, beside the sessions' own. */
export const POOLS = ".objects";
/** In a pool: a link to the git folder whose objects it has. */
export const POOL_SOURCE = "source";
const PATCH_FILE = "work.patch";

/** What a session has changed, with those files as they were and as it left them. */
export interface StateRecord {
  format: number;
  root: string;
  /** The work is in no checkout: it was done in a private copy, and has not been applied by phi. */
  inCopy: boolean;
  /** The folder is in no repository, so only its protected files were saved, and nothing can be undone. */
  isPartial?: boolean;
  /** Epoch milliseconds. */
  savedAt: number;
  /** Present if the last run failed: a new job with the same key is a retry, and takes its work on. */
  retryKey?: string;
  /** The commit that the checkout was left at. */
  head?: string;
  paths: string[];
  ignored: string[];
  byproducts: string[];
  /** The ignored paths that were too large to save, with the signatures that the run left them with. */
  unsaved: Record<string, string>;
  /** For each repository, what changed in its git folder. */
  histories: (HistoryRecord & { paths: string[] })[];
  /** The messages of the commits that were made in a copy. */
  commits: string[];
  /** Uncommitted work and history that the session removed, which may now be nowhere but here. */
  removed: string[];
  /** Set once `phi undo` has taken the work back. */
  isUndone?: true;
}

/** What a run notes as it starts, so that its work can be found if it is killed. */
export interface RunningRecord {
  root: string;
  isPartial?: boolean;
  retryKey?: string;
  /** The private copy's folder. */
  copy?: string;
  histories: HistoryRecord[];
}

export function statesFolder(env: Env): string {
  return join(phiHome(env), "states");
}

/** Holds the states of one checkout's sessions. */
export function checkoutStates(env: Env, root: string): string {
  return join(statesFolder(env), Bun.SHA256.hash(root, "hex").slice(0, 16));
}

function readJson<Data>(file: string): Data | undefined {
  return orUndefined(() => JSON.parse(readFileSync(file, "utf8")) as Data);
}

/** One session's folder of saved state. Like all of phi's home, only its owner can open it. */
export class SavedState {
  readonly id: string;
  readonly folder: string;

  /** The most recently saved or started first. */
  static allIn(parent: string): SavedState[] {
    const states = namesIn(parent).flatMap((name) => (name.startsWith(".") ? [] : new SavedState(join(parent, name))));
    return states
      .map((state) => [state, state.touchedAt] as const)
      .sort(([, a], [, b]) => b - a)
      .map(([state]) => state);
  }

  constructor(folder: string) {
    this.id = basename(folder);
    this.folder = folder;
  }

  /** Holds the record and its files. */
  get saved(): string {
    return join(this.folder, "saved");
  }

  /** Holds the baseline of a run in progress. */
  get running(): string {
    return join(this.folder, "running");
  }

  /** A copy's work as a patch, which outlasts the state. */
  get patch(): string {
    return join(this.saved, PATCH_FILE);
  }

  /** Where the objects of a git folder are saved, for all the checkout's sessions. */
  poolFor(gitDir: string): string {
    return join(dirname(this.folder), POOLS, Bun.hash(gitDir).toString(36));
  }

  get touchedAt(): number {
    return statOf(this.folder)?.mtimeMs ?? 0;
  }

  read(): StateRecord | undefined {
    const record = readJson<StateRecord>(join(this.saved, STATE_FILE));
    if (record && record.format > FORMAT) throw new UsageError(`A newer phi saved the state of session ${this.id}.`);
    return record;
  }

  readRunning(): RunningRecord | undefined {
    return readJson(join(this.running, STATE_FILE));
  }

  /** Nothing if another run has it. */
  lock(): Disposable | undefined {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    return tryLock(join(this.folder, "lock"));
  }

  markRunning(record: RunningRecord): void {
    writeAtomically(join(this.running, STATE_FILE), JSON.stringify(record));
  }

  /** An empty folder in which to put together what is to be saved. */
  draft(): string {
    const folder = join(this.folder, "draft");
    removeTree(folder);
    mkdirSync(folder);
    return folder;
  }

  /** Puts the draft in place of what was saved. With `keepsEarlier`, that gets an id of its own, which is returned. */
  commit(record: Omit<StateRecord, "format" | "savedAt">, keepsEarlier: boolean): string | undefined {
    const [draft, savedAt] = [join(this.folder, "draft"), Date.now()];
    writeFileSync(join(draft, STATE_FILE), JSON.stringify({ format: FORMAT, savedAt, ...record }));
    const earlier = keepsEarlier ? new SavedState(`${this.folder}-${savedAt}`) : undefined;
    const old = earlier?.saved ?? join(this.folder, "old");
    mkdirSync(dirname(old), { recursive: true, mode: 0o700 });
    removeTree(old);
    if (statOf(this.saved)) renameSync(this.saved, old);
    renameSync(draft, this.saved);
    if (!earlier) removeTree(old);
    return earlier?.id;
  }

  update(record: StateRecord): void {
    writeAtomically(join(this.saved, STATE_FILE), JSON.stringify(record));
  }

  work({ paths, ignored, byproducts }: StateRecord): Work {
    return workIn(this.saved, [...paths, ...ignored, ...byproducts]);
  }
}

/** Where a state, or its draft, has the files of one git folder. */
export function historyWork(
  folder: string,
  { gitDir }: Pick<HistoryRecord, "gitDir">,
  paths: readonly string[] = [],
): Work {
  return workIn(join(folder, "history", Bun.hash(gitDir).toString(36)), paths);
}
