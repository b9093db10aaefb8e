import { basename, parse } from "node:path";
import type { Folder } from "../../changes/folder.ts";
import { isBuildOutput } from "../../changes/ignored-files.ts";
import { pathPattern, type PatternBase, verdictOn } from "../../changes/patterns.ts";
import { gitIn } from "../../copy/git-folder.ts";
import type { PrivateCopy } from "../../copy/private-copy.ts";
import { recordsOf } from "../../git/run.ts";
import { UsageError } from "../../util/errors.ts";

/** Files that were taken out of a copy, and the folder that has them. */
export interface HiddenFiles {
  folder: Folder;
  paths: readonly string[];
}

const SKIPPED_FOLDERS = new Set([".git", "node_modules"]);
const INSTALLED = /(?:^|\/)(?:\.venv|\.tox|site-packages)\//;

/**
 * What earlier builds made of the hidden files, such as `target/test-classes/ApiTest.class`, which can be read and even
 * run. It goes by their names, unless a visible file has the same.
 */
function builtFrom(hidden: readonly string[], all: readonly string[], tracked: readonly string[]): string[] {
  const stemsOf = (paths: Iterable<string>): Set<string> => new Set([...paths].map((path) => parse(path).name));
  const stems = stemsOf(hidden).difference(stemsOf(new Set(tracked).difference(new Set(hidden))));
  const names = ["\\.pytest_cache", ...stems.values().map((stem) => RegExp.escape(stem))];
  const mention = new RegExp(`(?:^|[/.-])(?:${names.join("|")})(?:$|[/.$-])`);
  const untracked = [...new Set(all).difference(new Set(tracked))];
  return untracked.filter((path) => isBuildOutput(path) && !INSTALLED.test(path) && mention.test(path));
}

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
  const tracked = recordsOf(await gitIn(copy.place, ["ls-files", "--recurse-submodules", "-z"]));
  await copy.hide([...paths, ...builtFrom(paths, all, tracked)], tracked);
  return { folder, paths };
}
