import { basename } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { pathPattern, type PatternBase, verdictOn } from "../../changes/patterns.ts";
import { gitIn } from "../../copy/git-folder.ts";
import { PrivateCopy } from "../../copy/private-copy.ts";
import { recordsOf } from "../../git/run.ts";
import { UsageError } from "../../util/errors.ts";

/** Files that were taken out of a copy, and the folder that has them. */
export interface HiddenFiles {
  folder: Folder;
  paths: readonly string[];
}

const SKIPPED_FOLDERS = new Set([".git", "node_modules"]);

/** Moves the files that `--hide` names to a folder that the sandbox keeps closed. */
export async function hideFiles(
  copy: PrivateCopy,
  globs: readonly string[],
  base: PatternBase,
  folder: Folder,
): Promise<HiddenFiles> {
  const patterns = globs.map((glob) => pathPattern(glob, base));
  const all = copy.tree
    .files("", (path) => !SKIPPED_FOLDERS.has(basename(path)))
    .filter((path) => basename(path) !== ".git");
  const idle = patterns.find(({ isException, matches }) => !isException && !all.some(matches));
  if (idle) throw new UsageError(`--hide ${idle.text} matches no file in the working directory.`);
  const paths = all.filter((path) => verdictOn(path, patterns));
  for (const path of paths) folder.copyFrom(copy.tree, path);
  await copy.hide(paths, recordsOf(await gitIn(copy.place, ["ls-files", "--recurse-submodules", "-z"])));
  return { folder, paths };
}
