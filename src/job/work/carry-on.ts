import { basename, dirname } from "node:path";
import { Folder, signatureOf } from "../../changes/folder.ts";
import type { HistoryRecord } from "../../changes/history.ts";
import { merge, reversed, workIn } from "../../changes/work.ts";
import type { Env } from "../../util/types.ts";
import { recoverKilledRun } from "./save.ts";
import { historyWork, SavedState, type StateRecord } from "./saved-state.ts";
import type { Tracker } from "./tracker.ts";

const MAX_SEARCHED_STATES = 50;

/** An earlier run's saved work, which this one goes on with. */
export interface Earlier {
  state: SavedState;
  record: StateRecord;
}

export interface Carried {
  /** Whether all of it is now a part of this run's work, or the user has it. */
  isWhole: boolean;
  /** Files that the user has changed in the same places, and that stay as the user has them. */
  conflicts: string[];
}

/** What a state has to go on with. Needs its lock. */
export async function earlierIn(state: SavedState, env: Env): Promise<Earlier | undefined> {
  await recoverKilledRun(state, env);
  const record = state.read();
  return record && !record.isUndone ? { state, record } : undefined;
}

/** The newest run in the same checkout that failed at the same job, as when CI repeats a step. */
export async function failedRunOf(own: SavedState, retryKey: string, env: Env): Promise<Earlier | undefined> {
  const isSameJob = (state: SavedState): boolean => (state.readRunning() ?? state.read())?.retryKey === retryKey;
  const state = SavedState.allIn(dirname(own.folder)).slice(0, MAX_SEARCHED_STATES).find(isSameJob);
  using lock = state?.lock();
  return state && lock ? await earlierIn(state, env) : undefined;
}

/** Whether the checkout lacks some of a copy's work. `scratch` is an empty folder. */
export async function hasUnappliedWork({ state, record }: Earlier, scratch: Folder, env: Env): Promise<boolean> {
  const work = workIn(state.saved, record.inCopy ? record.paths : []);
  return (await merge(work, new Folder(record.root), scratch, env)).paths.length > 0;
}

/** Does a copy's work again in a new one. What the user has applied meanwhile is a part of the start, and so is theirs. */
export async function replayWork({ state, record }: Earlier, tracker: Tracker, env: Env): Promise<Carried> {
  const { baseline } = tracker;
  const merged = await merge(state.work(record), baseline.tree, tracker.scratch(), env);
  for (const path of merged.paths) baseline.watch(path);
  baseline.tree.updateFrom(merged.result, merged.paths);
  const conflicts = merged.conflicts.filter((path) => record.paths.includes(path));
  return { isWhole: conflicts.length === 0, conflicts };
}

/** Moves the start back to before an earlier run in place, but for what the user has changed or committed since. */
export async function rewindStart({ state, record }: Earlier, tracker: Tracker, env: Env): Promise<Carried> {
  const { baseline } = tracker;
  const [head, work] = [baseline.repositories[0]?.record.head, state.work(record)];
  const isCommitted = (path: string): boolean =>
    head !== undefined && head !== record.head && !baseline.backups.records.has(path) && record.paths.includes(path);
  const paths = work.paths.filter((path) => !isCommitted(path));
  const undone = await merge(reversed({ ...work, paths }), baseline.tree, tracker.scratch(), env);
  const ignored = new Set(record.ignored);
  for (const path of undone.paths) baseline.rewind(path, undone.result, ignored.has(path));
  for (const path of record.byproducts) {
    if (await baseline.tree.agreesWith(work.after, path)) tracker.byproducts.add(path);
  }
  for (const [path, signature] of Object.entries(record.unsaved)) {
    if (signatureOf(baseline.tree.stat(path)) === signature) tracker.inherited.add(path);
  }
  return { isWhole: undone.conflicts.length === 0 && paths.length === work.paths.length, conflicts: [] };
}

/** The same for a git folder's backup, if the user has left what the earlier run changed there alone. */
export async function rewindHistory(
  { state, record }: Earlier,
  history: HistoryRecord,
  backup: Folder,
): Promise<boolean> {
  const earlier = record.histories.find(({ gitDir }) => gitDir === history.gitDir);
  if (!earlier) return true;
  const { before, after, paths } = historyWork(state.saved, earlier, earlier.paths);
  // Even `git status` rewrites the index.
  for (const path of paths) if (basename(path) !== "index" && !(await backup.agreesWith(after, path))) return false;
  for (const path of paths) {
    backup.copyFrom(before, path);
    history.signatures[path] = "unknown";
  }
  history.objectFolders = [...new Set([...history.objectFolders, ...earlier.objectFolders])];
  return true;
}
