import { readdirSync } from "node:fs";
import { orUndefined } from "../util/errors.ts";
import type { Folder } from "./folder.ts";
import type { TrackedFiles } from "./tracked-files.ts";

/** Paths that git does not track. A folder's ends in a slash. */
export interface SortedPaths {
  /** The files that git would add. */
  visible: string[];
  /** Files and whole folders. */
  ignored: string[];
  /** The folders that were not looked into. */
  repositories: string[];
}

/**
 * Sorts out untracked files and folders, one level at a time. Asking git for each kind would have it read the whole
 * tree twice.
 */
export async function sortUntracked(
  roots: readonly string[],
  { tree, tracked, isRepository }: { tree: Folder; tracked: TrackedFiles; isRepository: (folder: string) => boolean },
): Promise<SortedPaths> {
  const sorted: SortedPaths = { visible: [], ignored: [], repositories: [] };
  const entriesOf = (folder: string): string[] =>
    (orUndefined(() => readdirSync(tree.locate(folder), { withFileTypes: true })) ?? []).flatMap((entry) => {
      if (entry.name === ".git") return [];
      if (entry.isDirectory()) return `${folder}${entry.name}/`;
      return entry.isFile() || entry.isSymbolicLink() ? folder + entry.name : [];
    });
  for (let level = roots; level.length > 0;) {
    const ignored = new Set(await tracked.ignoredAmong(level));
    const next: string[][] = [];
    for (const path of level) {
      if (ignored.has(path)) sorted.ignored.push(path);
      else if (!path.endsWith("/")) sorted.visible.push(path);
      else if (isRepository(path)) sorted.repositories.push(path);
      else next.push(entriesOf(path));
    }
    level = next.flat();
  }
  return sorted;
}
