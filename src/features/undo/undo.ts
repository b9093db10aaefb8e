import { mkdtempSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { restoreObjects, restoreRefFolders } from "../../changes/history.ts";
import { PrivateIndex } from "../../changes/private-index.ts";
import { applyMerge, type Merge, merge, reversed, type Work } from "../../changes/work.ts";
import { earlierIn } from "../../job/work/carry-on.ts";
import { historyWork, type SavedState } from "../../job/work/saved-state.ts";
import { PhiError, UsageError } from "../../util/errors.ts";
import { listPaths, statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import { decodeText } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";

/** In a git folder: what says where branches are, and what is staged. A conflict in any other file is no reason to refuse. */
const DECISIVE = /(?:^|\/)(?:HEAD|packed-refs|index)$|^(?:modules\/.+\/)?(?:refs|reftable)\//;

export interface Undone {
  sessionId: string;
  root: string;
  /** Paths from the root that were put back. */
  restored: string[];
  /** Whether branches, history or the index were put back too. */
  restoredHistory: boolean;
  /** Ignored files that have changed since the run, and stay as they are. */
  kept: string[];
  /** Holds what was there before the undo. */
  replaced: string;
}

interface Step {
  tree: Folder;
  work: Work;
  merged: Merge;
  /** The conflicts that stand in the way. */
  blocking: string[];
}

/** What an index has staged, without the file times that any `git status` may rewrite. */
async function stagedIn(side: Folder, path: string, scratch: Folder, env: Env): Promise<string | undefined> {
  const index = PrivateIndex.create(scratch.path, { root: scratch.path, env }, { config: {}, objects: [] });
  const options = { env: { GIT_INDEX_FILE: side.locate(path) } };
  return index.inFolder(scratch.path, ["ls-files", "--stage", "-v", "-z"], options).then(decodeText, () => undefined);
}

async function historyStep(work: Work, gitDir: Folder, scratch: () => Folder, env: Env): Promise<Step> {
  const merged = await merge(work, gitDir, scratch(), env);
  const blocking: string[] = [];
  for (const path of merged.conflicts.filter((each) => DECISIVE.test(each) && !each.includes("logs/"))) {
    const sides = basename(path) === "index" ? [work.before, work.after, gitDir] : [];
    const [left, start, now] = await Promise.all(sides.map((side) => stagedIn(side, path, scratch(), env)));
    if (left !== undefined && left === start) continue;
    if (now === undefined || now !== left) blocking.push(path);
    else {
      merged.result.copyFrom(work.after, path);
      merged.paths.push(path);
    }
  }
  return { tree: gitDir, work, merged, blocking };
}

/**
 * Puts a checkout back as it was before a session's runs in place. Edits made since are kept; if one cannot be, nothing
 * is written, unless `force` says to overwrite it.
 */
export async function undo(state: SavedState, env: Env, force: boolean): Promise<Undone> {
  const earlier = await earlierIn(state, env);
  if (!earlier) throw new UsageError(`Session ${state.id} has nothing to undo.`);
  const { record } = earlier;
  if (record.isPartial) {
    throw new UsageError(`Session ${state.id} worked outside a git repository, where phi saves no files.`);
  }
  if (record.inCopy) throw new UsageError(`Session ${state.id} worked in a copy, and changed nothing in the checkout.`);

  const drafts = state.draft();
  using _cleanUp = { [Symbol.dispose]: () => removeTree(drafts) };
  const scratch = (): Folder => new Folder(mkdtempSync(join(drafts, "step-")));
  const [tree, work, sources] = [new Folder(record.root), reversed(state.work(record)), new Set(record.paths)];
  const merged = await merge(work, tree, scratch(), env);
  const steps: Step[] = [{ tree, work, merged, blocking: merged.conflicts.filter((path) => sources.has(path)) }];
  for (const history of record.histories) {
    const undoing = reversed(historyWork(state.saved, history, history.paths));
    steps.push(await historyStep(undoing, new Folder(history.gitDir), scratch, env));
  }

  const conflicts = steps.flatMap((step) => step.blocking.map((path) => relative(record.root, step.tree.locate(path))));
  if (conflicts.length > 0 && !force) {
    throw new PhiError(
      "conflict",
      `Nothing was undone, since ${listPaths(conflicts)} changed again after the run. The files as they were before it are in ${work.after.path}, and --force puts them back.`,
    );
  }
  for (const history of record.histories) restoreObjects(history);
  const replaced = join(state.folder, "replaced");
  for (const step of steps) {
    for (const path of step.blocking) step.merged.result.copyFrom(step.work.after, path);
    step.merged.paths.push(...step.blocking);
    const spare = step.tree === tree ? replaced : join(replaced, ".git", Bun.hash(step.tree.path).toString(36));
    applyMerge(step.merged, step.tree, new Folder(spare));
  }
  for (const history of record.histories) restoreRefFolders(history);
  state.update({ ...record, isUndone: true, removed: [], retryKey: undefined });
  return {
    sessionId: state.id,
    root: record.root,
    replaced,
    restored: merged.paths.toSorted(),
    restoredHistory: steps.slice(1).some((step) => step.merged.paths.some((path) => basename(path) !== "index")),
    kept: merged.conflicts.filter((path) => !sources.has(path)),
  };
}

export function describeUndone({ sessionId, restored, restoredHistory, kept, replaced }: Undone): string {
  const parts = [
    ...(restored.length > 0 ? [listPaths(restored)] : []),
    ...(restoredHistory ? ["git's branches and history"] : []),
  ];
  return [
    `Undid session ${sessionId}${parts.length > 0 ? `: put back ${parts.join(", and ")}` : ""}.`,
    ...(kept.length > 0 ? [`Left as they are, since they have changed again: ${listPaths(kept)}.`] : []),
    ...(statOf(replaced) ? [`What this replaced is in ${replaced}`] : []),
  ].join("\n");
}
