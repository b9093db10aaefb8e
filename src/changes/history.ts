import { constants, copyFileSync, linkSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Checkout } from "../git/checkout.ts";
import { errorCode, orUndefined } from "../util/errors.ts";
import { namesIn, smallText } from "../util/paths.ts";
import { Folder } from "./folder.ts";

/** In a git folder, or in a submodule's below it: files that git never rewrites, only adds and removes. */
const OBJECTS = /^(?:modules\/.+\/)?(?:lfs\/)?objects$/;
/** What is not part of the repository's state: scratch files, caches, and what belongs to other working trees. */
const TRANSIENT =
  /(?:^|\/)(?:lfs\/(?:tmp|cache|incomplete)|fsmonitor--daemon.*|phi-aside.*|FETCH_HEAD|.*\.lock|.*\.sample)$/;

export interface GitFolder {
  /** Refs, config, the index, logs and the like. */
  files: string[];
  objectFolders: string[];
}

/** What a git folder holds. Of linked working trees' own folders it has only `own`, which is relative to it. */
export function listGitFolder(gitDir: Folder, own: string = ""): GitFolder {
  const isOthers = (path: string): boolean => dirname(path) === "worktrees" && path !== own;
  const isObjects = (path: string): boolean => OBJECTS.test(path) && !/(?:^|\/)(?:refs|logs)\//.test(path);
  const entries = [...gitDir.walk("", (path) => !isObjects(path) && !TRANSIENT.test(path) && !isOthers(path))];
  return {
    files: entries.flatMap(([path, stats]) => (stats.isDirectory() || TRANSIENT.test(path) ? [] : path)),
    objectFolders: entries.flatMap(([path, stats]) => (stats.isDirectory() && isObjects(path) ? path : [])),
  };
}

/** Gives `to` the files that it lacks, as hard links where it can, which take no room. */
export function mirrorObjects(from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  const present = new Set(namesIn(to));
  for (const entry of orUndefined(() => readdirSync(from, { withFileTypes: true })) ?? []) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isDirectory()) mirrorObjects(source, target);
    else if (entry.isFile() && !present.has(entry.name) && !entry.name.startsWith("tmp_")) linkOrCopy(source, target);
  }
}

function linkOrCopy(source: string, target: string): void {
  try {
    linkSync(source, target);
  } catch (error) {
    // Git has just packed it, or another job has just saved it.
    if (errorCode(error) === "ENOENT" || errorCode(error) === "EEXIST") return;
    const draft = `${dirname(target)}/tmp_${crypto.randomUUID()}`;
    copyFileSync(source, draft, constants.COPYFILE_FICLONE);
    renameSync(draft, target);
  }
}

/** What is stored of one git folder's backup. */
export interface HistoryRecord {
  gitDir: string;
  /** The working tree's own folder in it: empty, or `worktrees/NAME`. */
  own: string;
  /** Holds its objects. All the backups of one repository share it. */
  pool: string;
  objectFolders: string[];
  /** Of its files at the start. */
  signatures: Record<string, string>;
}

/** Saves a repository's branches, history, index and config, so that `rm -rf .git` loses nothing. */
export function backUpHistory({ commonDir, gitDir }: Checkout, before: Folder, pool: string): HistoryRecord {
  const [source, own] = [new Folder(commonDir), relative(commonDir, gitDir)];
  const { files, objectFolders } = listGitFolder(source, own);
  const signatures = Object.fromEntries(files.map((path) => [path, source.signature(path)]));
  for (const path of files) orUndefined(() => before.copyFrom(source, path));
  // After the refs, so that whatever they name is there.
  for (const folder of objectFolders) mirrorObjects(source.locate(folder), join(pool, folder));
  return { gitDir: commonDir, own, pool, objectFolders, signatures };
}

/** The files of the git folder that are not as they were. The branches of other working trees are their owners' business. */
export async function changedHistory({ gitDir, own, signatures }: HistoryRecord, before: Folder): Promise<string[]> {
  const now = new Folder(gitDir);
  const others = ["", ...namesIn(now.locate("worktrees")).map((name) => `worktrees/${name}`)].filter(
    (each) => each !== own,
  );
  const branches = others.flatMap(
    (other) => /^ref: (.*)/.exec(smallText(join(gitDir, other, "HEAD")) ?? "")?.[1] ?? [],
  );
  const theirs = new Set(
    [...branches, ...(own ? ["HEAD", "index", "ORIG_HEAD"] : [])].flatMap((ref) => [ref, `logs/${ref}`]),
  );
  const changed: string[] = [];
  for (const path of new Set([...Object.keys(signatures), ...listGitFolder(now, own).files])) {
    if (now.signature(path) === signatures[path] || (theirs.has(path) && now.file(path))) continue;
    if (!(await now.agreesWith(before, path))) changed.push(path);
  }
  return changed;
}

export function restoreObjects({ gitDir, pool, objectFolders }: HistoryRecord): void {
  const target = new Folder(gitDir);
  for (const folder of objectFolders) {
    if (!target.stat(folder)?.isDirectory()) target.prepare(folder);
    mirrorObjects(join(pool, folder), target.locate(folder));
  }
}

/** Git takes a folder without `refs` for no repository. A backup has only files, and all refs may be packed. */
export function restoreRefFolders({ gitDir, objectFolders }: HistoryRecord): void {
  for (const folder of objectFolders.filter((each) => !each.endsWith("lfs/objects"))) {
    mkdirSync(join(gitDir, folder, "../refs/heads"), { recursive: true });
  }
}
