import { relative } from "node:path";
import { Baseline, type Changes } from "../../changes/baseline.ts";
import { Folder, signatureOf } from "../../changes/folder.ts";
import { changedHistory } from "../../changes/history.ts";
import { ASIDE_FOLDER, putBack } from "../../changes/set-aside.ts";
import { workIn } from "../../changes/work.ts";
import { PrivateCopy } from "../../copy/private-copy.ts";
import { Checkout } from "../../git/checkout.ts";
import { headAt } from "../../git/provenance.ts";
import { statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import type { Env } from "../../util/types.ts";
import { removedFiles, removedHistory } from "./removed-work.ts";
import { historyWork, type RunningRecord, type SavedState, type StateRecord } from "./saved-state.ts";

/** A larger ignored file that a run made or changed is taken for a build's output. */
const MAX_IGNORED_BYTES = 1024 * 1024;

export interface FinishedRun {
  baseline: Baseline;
  changes: Changes & { byproducts?: string[] };
  /** Holds `changes.paths`, if not the tree as it is now. */
  after?: Folder;
  running: RunningRecord;
  env: Env;
  commits?: readonly string[];
  /** Ignored paths besides those of `changes` that a later run must not take for a part of the start. */
  leftOut?: readonly string[];
  succeeded: boolean;
  /** Whether the run's baseline has all that the state held before. */
  carriesEarlier: boolean;
}

/** Stores a run's changes in its session's state. `earlierId` is present if what it held before had to be kept too. */
export async function saveRun(
  state: SavedState,
  run: FinishedRun,
): Promise<{ record: StateRecord; earlierId?: string }> {
  const { baseline, changes, running, env } = run;
  const { tree, backups } = baseline;
  const [draft, inCopy] = [state.draft(), running.copy !== undefined];
  const isWorthSaving = (path: string): boolean =>
    backups.knows(path) &&
    (backups.folder.file(path) !== undefined || (tree.file(path)?.size ?? 0) <= MAX_IGNORED_BYTES);
  const [paths, ignored] = [
    changes.paths.filter((path) => inCopy || backups.knows(path)),
    changes.ignored.filter(isWorthSaving),
  ];
  const { before, after } = workIn(draft, []);
  const byproducts = inCopy ? [] : (changes.byproducts ?? []).filter(isWorthSaving);
  const saved = new Set([...paths, ...ignored, ...byproducts]);
  for (const path of saved) before.copyFrom(backups.folder, path);
  for (const path of paths) after.copyFrom(run.after ?? tree, path);
  for (const path of [...ignored, ...byproducts]) after.copyFrom(tree, path);
  const unsaved = [...changes.ignored, ...(run.leftOut ?? [])].filter(
    (path) => !inCopy && !saved.has(path) && tree.stat(path),
  );

  const removed = inCopy || running.isPartial ? [] : await removedFiles(baseline, changes);
  const histories: StateRecord["histories"] = [];
  for (const history of running.histories) {
    const backup = historyWork(state.running, history).before;
    const work = historyWork(draft, history, await changedHistory(history, backup));
    for (const path of work.paths) {
      work.before.copyFrom(backup, path);
      work.after.copyFrom(new Folder(history.gitDir), path);
    }
    if (work.paths.length > 0) histories.push({ ...history, signatures: {}, paths: [...work.paths] });
    if (await removedHistory(history, work, env)) removed.push(`${relative(running.root, history.gitDir)}/`);
  }

  const earlier = state.read();
  const isOnlyHere =
    earlier !== undefined &&
    !earlier.isUndone &&
    (earlier.removed.length > 0 || (earlier.inCopy ? earlier.paths.length > 0 : inCopy));
  const earlierId = state.commit(
    {
      root: running.root,
      inCopy,
      paths,
      ignored,
      byproducts,
      histories,
      removed,
      commits: [...(run.commits ?? [])],
      isPartial: running.isPartial,
      retryKey: run.succeeded ? undefined : running.retryKey,
      head: inCopy ? undefined : (await headAt(running.root, env)).commit,
      unsaved: Object.fromEntries(unsaved.map((path) => [path, signatureOf(tree.stat(path))])),
    },
    isOnlyHere && (!run.carriesEarlier || earlier.inCopy !== inCopy),
  );
  return { record: state.read()!, earlierId };
}

/** Saves the work of a run that was killed. Whatever has changed since it started counts as its doing. Needs the lock. */
export async function recoverKilledRun(state: SavedState, env: Env): Promise<void> {
  const running = state.readRunning();
  if (running && statOf(running.copy ?? running.root)) {
    const source = running.copy && (await Checkout.find({ cwd: running.root, env }));
    await using copy = source ? await PrivateCopy.reopen(source, running.copy!) : undefined;
    if (copy) copy.isKept = true;
    const place = copy?.place ?? { root: running.root, env };
    const baseline = Baseline.load({
      folder: state.running,
      place,
      overlay: copy?.isOverlay ? copy : undefined,
      original: copy && new Folder(running.root),
    });
    putBack(new Folder(baseline.tree.locate(ASIDE_FOLDER)), baseline.tree);
    await saveRun(state, {
      baseline,
      changes: await baseline.scan(),
      running,
      env,
      succeeded: false,
      carriesEarlier: false,
    });
    if (copy) copy.isKept = false;
  }
  removeTree(state.running);
}
