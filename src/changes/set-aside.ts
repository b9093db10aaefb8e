import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../util/errors.ts";
import { namesIn } from "../util/paths.ts";
import { removeTree } from "../util/remove.ts";
import { type Folder, parentsOf } from "./folder.ts";
import { outermost } from "./survey.ts";

/** Where a tree with a git folder has what is set aside: a rename within one file system costs nothing. */
export const ASIDE_FOLDER = ".git/phi-aside";

function move(from: Folder, to: Folder, path: string): void {
  const [source, target] = [from.locate(path), to.prepare(path)];
  try {
    renameSync(source, target);
  } catch (error) {
    if (errorCode(error) !== "EXDEV") throw error;
    cpSync(source, target, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
    removeTree(source);
  }
}

/** Moves back what was set aside, except where something newer has taken its place. */
export function putBack(aside: Folder, tree: Folder, folder: string = ""): void {
  for (const path of namesIn(aside.locate(folder)).map((name) => join(folder, name))) {
    const present = tree.stat(path);
    if (!present) move(aside, tree, path);
    else if (present.isDirectory() && aside.stat(path)?.isDirectory()) putBack(aside, tree, path);
  }
  if (!folder) removeTree(aside.path);
}

/**
 * Takes paths out of a tree until this is disposed of. Each has the folder that holds what is to stand in for it, if
 * anything is.
 */
export function setAside(tree: Folder, aside: Folder, paths: ReadonlyMap<string, Folder | undefined>): Disposable {
  using undo = new DisposableStack();
  undo.defer(() => putBack(aside, tree));
  for (const path of outermost(paths.keys())) if (tree.stat(path)) move(tree, aside, path);
  for (const [path, source] of paths) {
    // A file of the patch may have taken the place of its folder.
    if (!source?.file(path) || parentsOf(path).some((parent) => tree.file(parent))) continue;
    tree.copyFrom(source, path);
    const signature = tree.signature(path);
    undo.defer(() => void (tree.signature(path) === signature && tree.remove(path)));
  }
  return undo.move();
}
