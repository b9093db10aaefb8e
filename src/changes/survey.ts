import { type Folder, parentsOf, signatureOf } from "./folder.ts";

const ENTRIES_BETWEEN_PAUSES = 2000;

/** The signature of everything at and beneath some paths, folders included. */
export type Survey = Map<string, string>;

/** It pauses now and then, so that other jobs go on while it reads a large `node_modules`. */
export async function survey(
  folder: Folder,
  roots: readonly string[],
  enters?: (folder: string) => boolean,
): Promise<Survey> {
  const found: Survey = new Map();
  for (const root of roots) {
    for (const [path, stats] of folder.walk(root.replace(/\/$/, ""), enters)) {
      if (found.set(path, signatureOf(stats)).size % ENTRIES_BETWEEN_PAUSES === 0) await Bun.sleep(0);
    }
  }
  return found;
}

/** The paths that are new, changed or gone. */
export function differences(before: Survey, after: Survey): string[] {
  const changed = after.keys().filter((path) => before.get(path) !== after.get(path));
  return [...changed, ...before.keys().filter((path) => !after.has(path))];
}

/** Leaves out the paths that lie in another. */
export function outermost(paths: Iterable<string>): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !parentsOf(path).some((parent) => all.has(parent))).sort();
}
