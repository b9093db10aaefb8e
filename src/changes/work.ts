import { join } from "node:path";
import { runGit } from "../git/run.ts";
import { orUndefined } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import { Folder, parentsOf } from "./folder.ts";

/** Changed files, as they were and as they are. A file that a side lacks did not exist there. */
export interface Work {
  before: Folder;
  after: Folder;
  paths: readonly string[];
}

/** What must be written for a tree to take on some work. */
export interface Merge {
  /** Holds the new content of `paths`. */
  result: Folder;
  paths: string[];
  /** Paths that the tree has changed too, in a way that cannot be merged. They are not among `paths`. */
  conflicts: string[];
}

export function workIn(folder: string, paths: readonly string[]): Work {
  return { before: new Folder(join(folder, "before")), after: new Folder(join(folder, "after")), paths };
}

export function reversed({ before, after, paths }: Work): Work {
  return { before: after, after: before, paths };
}

/** The file in `tree` with the work's change to it, if the two changes do not touch the same lines. */
async function mergeFile(work: Work, tree: Folder, path: string, env: Env): Promise<Uint8Array | undefined> {
  const sides = [tree, work.before, work.after];
  if (!sides.every((side) => side.file(path)?.isFile())) return undefined;
  const args = ["merge-file", "--stdout", ...sides.map((side) => side.locate(path))];
  const options = { cwd: work.after.path, env: { PATH: env.PATH, GIT_DIR: "/dev/null" }, isOwn: true };
  const { exitCode, stdout } = await runGit(args, options);
  return exitCode === 0 ? stdout : undefined;
}

/**
 * Works out, in the folder `result`, what the tree becomes with the work. The tree is only read. With no `env` to run
 * git in, any file that both have changed is a conflict.
 */
export async function merge(work: Work, tree: Folder, result: Folder, env?: Env): Promise<Merge> {
  const outcome: Merge = { result, paths: [], conflicts: [] };
  const isOwn = new Set(work.paths);
  /** Whether the tree has files of its own where the work needs a folder, or in a folder where it needs a file. */
  const isObstructed = (path: string): boolean =>
    work.after.file(path) !== undefined &&
    [...parentsOf(path).filter((parent) => tree.file(parent)), ...(tree.stat(path) ? tree.files(path) : [])].some(
      (other) => !isOwn.has(other),
    );
  for (const path of work.paths) {
    if (await tree.agreesWith(work.after, path)) continue;
    const isUntouched = !isObstructed(path) && (await tree.agreesWith(work.before, path));
    const merged = isUntouched || !env ? undefined : await mergeFile(work, tree, path, env);
    if (merged && tree.read(path)?.equals(merged)) continue;
    if (isUntouched) result.copyFrom(work.after, path);
    else if (merged) result.write(path, merged, work.after.file(path)?.mode);
    outcome[isUntouched || merged ? "paths" : "conflicts"].push(path);
  }
  return outcome;
}

/** All or nothing: if a write fails, what was written is taken back. `spare` is an empty folder. */
export function applyMerge({ result, paths }: Merge, tree: Folder, spare: Folder): void {
  for (const path of paths) spare.copyFrom(tree, path);
  try {
    tree.updateFrom(result, paths);
  } catch (error) {
    for (const path of paths) orUndefined(() => tree.copyFrom(spare, path));
    throw error;
  }
}
