import { basename, join } from "node:path";
import type { Folder } from "../changes/folder.ts";
import { namesIn } from "../util/paths.ts";

interface Layers {
  /** What has been written, in each layer above the original. */
  layers: readonly Folder[];
  original: Folder;
  /** All of them together. */
  merged: Folder;
}

/** The files and new folders of an overlay that may differ from its original's, removed ones too. */
export function* ownPaths(folder: string, skipped: ReadonlySet<string>, trees: Layers): Generator<string> {
  const { layers, original, merged } = trees;
  const names = (tree: Folder): Set<string> => new Set(namesIn(tree.locate(folder)));
  // A folder that was removed and made again hides the original's files, with no mark for each.
  const candidates = layers.reduce((sum, layer) => sum.union(names(layer)), names(original).difference(names(merged)));
  for (const path of candidates.values().map((name) => join(folder, name))) {
    if (skipped.has(path) || basename(path) === ".git") continue;
    const wasFolder = original.stat(path)?.isDirectory();
    if (wasFolder && merged.stat(path)?.isDirectory()) yield* ownPaths(path, skipped, trees);
    else yield* [path, ...(wasFolder ? original.files(path) : [])];
  }
}
