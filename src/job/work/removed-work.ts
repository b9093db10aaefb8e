import { join } from "node:path";
import type { Baseline, Changes } from "../../changes/baseline.ts";
import { Folder } from "../../changes/folder.ts";
import type { HistoryRecord } from "../../changes/history.ts";
import { isBuildOutput } from "../../changes/ignored-files.ts";
import { isLfsPointer } from "../../changes/lfs.ts";
import type { Work } from "../../changes/work.ts";
import { runGit } from "../../git/run.ts";
import { smallText } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";

const MAX_COMPARED_BYTES = 1024 * 1024;
const MAX_COMPARED_FILES = 5000;

function linesOf(content: Buffer | undefined): Set<string> {
  return new Set(
    content
      ?.toString()
      .split("\n")
      .flatMap((line) => line.trim() || []),
  );
}

/** Whether most of the lines that were in no commit are gone. An edit keeps them; a reset or an overwrite does not. */
function losesLines(before: Buffer | undefined, after: Buffer | undefined, committed: Buffer | undefined): boolean {
  const uncommitted = linesOf(before).difference(linesOf(committed));
  return uncommitted.intersection(linesOf(after)).size * 2 < uncommitted.size;
}

/** The files whose uncommitted content a run has removed. */
export async function removedFiles(baseline: Baseline, { paths, ignored }: Changes): Promise<string[]> {
  const { tree, backups } = baseline;
  const before = backups.folder;
  const existed = (path: string): boolean => before.file(path) !== undefined;
  // An ignored file that changes is as a rule a build's output.
  const removed = ignored.filter((path) => existed(path) && !tree.file(path) && !isBuildOutput(path));
  const isSmall = (path: string): boolean =>
    [before, tree].every((side) => (side.file(path)?.size ?? 0) <= MAX_COMPARED_BYTES);
  const old = paths.filter((path) => before.file(path));
  for (const [repository, own] of Map.groupBy(old, (path) => baseline.repositoryOf(path))) {
    const entryOf = await repository.entries();
    const compared = own.filter((path) => entryOf(path) && isSmall(path)).slice(0, MAX_COMPARED_FILES);
    const blobs = await repository.committed(compared);
    const committed = new Map(compared.map((path, index) => [path, blobs[index]]));
    for (const path of own) {
      // What git stores through a filter has other lines than the file.
      const isComparable = committed.has(path)
        ? !isStoredOtherwise(committed.get(path))
        : !entryOf(path) && isSmall(path);
      const isGone = isComparable
        ? losesLines(before.read(path), tree.read(path), committed.get(path))
        : !entryOf(path) && !tree.file(path);
      if (isGone) removed.push(path);
    }
  }
  return removed.sort();
}

function isStoredOtherwise(blob: Buffer | undefined): boolean {
  return blob !== undefined && (blob.includes(0) || isLfsPointer(blob));
}

/** Whether a branch, tag or stash had commits that nothing leads to now. */
export async function removedHistory({ gitDir }: HistoryRecord, { before, paths }: Work, env: Env): Promise<boolean> {
  const refs = paths.filter((path) =>
    /(?:^|\/)(?:HEAD|packed-refs)$|^refs\/(?!remotes\/)|^logs\/refs\/stash$/.test(path),
  );
  if (refs.some((path) => path.endsWith("HEAD") && before.file(path) && !new Folder(gitDir).file(path))) return true;
  const own = refs.filter((path) => !/^modules\/|^logs\/HEAD$|_HEAD$/.test(path));
  const commits = own.flatMap(
    (path) =>
      before
        .read(path)
        ?.toString()
        .match(/\b(?!0{40})[\da-f]{40,64}\b(?! refs\/remotes\/)/g) ?? [],
  );
  if (commits.length === 0) return false;
  const stashes = new Set(smallText(join(gitDir, "logs/refs/stash"))?.match(/\b[\da-f]{40,64}\b/g));
  const input = commits.filter((commit) => !stashes.has(commit)).join("\n");
  const options = { cwd: gitDir, env: { ...env, GIT_DIR: gitDir }, input };
  const { exitCode, stdout } = await runGit(["rev-list", "--max-count=1", "--stdin", "--not", "--all"], options);
  return exitCode !== 0 || stdout.length > 0;
}
