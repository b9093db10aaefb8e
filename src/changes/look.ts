import { type Folder, liesIn } from "./folder.ts";
import type { TrackedFiles } from "./tracked-files.ts";
import { type SortedPaths, sortUntracked } from "./untracked-paths.ts";

/** A tree that shows another one wherever it has not been written to. */
export interface Overlay {
  /** The paths in a folder that may differ from the original's, but for those in `skipped`. */
  ownPaths(folder: string, skipped: ReadonlySet<string>): string[];
}

export interface LookOptions {
  tree: Folder;
  overlay?: Overlay;
  /** If given, git reads no file: nothing but these, and what an overlay has of its own, can have changed since `last`. */
  only?: readonly string[];
  last?: Look;
  isRepository: (folder: string) => boolean;
  signal?: AbortSignal;
}

/** What may have changed in one repository. Paths are from the root of the outermost checkout. */
export interface Look extends SortedPaths {
  touched: string[];
  /** The outermost untracked paths. */
  roots: string[];
}

const bare = (path: string): string => path.replace(/\/$/, "");

/** Of an overlay, git reads the original, whose files the system has at hand, and phi adds what has been written. */
export async function lookAt(tracked: TrackedFiles, options: LookOptions): Promise<Look> {
  const { tree, overlay, only, last, signal } = options;
  const where = { signal, inOriginal: overlay !== undefined };
  const [touched, listed] = only
    ? [[], last?.roots ?? []]
    : await Promise.all([tracked.touched(where), tracked.untracked(where)]);
  const present = (paths: Iterable<string>): string[] =>
    Array.from(paths).flatMap((path) => {
      const stats = tree.stat(bare(path));
      // A name that is not UTF-8 cannot be found again, and must not be passed over in silence.
      return stats?.isDirectory() ? `${bare(path)}/` : stats || path.includes("\ufffd") ? bare(path) : [];
    });
  const roots = present(listed);
  const sorted = await sortUntracked(roots, { ...options, tracked });

  const known = new Set([...roots, ...sorted.repositories, ...(await tracked.submodules())].map(bare));
  const own = overlay?.ownPaths(bare(tracked.record.prefix), known) ?? [];
  // Git lists no folder that has taken a tracked file's place.
  const replaced = touched.filter((path) => tree.stat(path)?.isDirectory());
  const written = [...new Set([...own, ...replaced, ...(only ?? [])])].filter((path) =>
    path.startsWith(tracked.record.prefix),
  );
  const entryOf = await tracked.entries();
  const added = present(written.filter((path) => !liesIn(path, known) && !(entryOf(path) && tree.file(path))));
  const more = await sortUntracked(added, { ...options, tracked });
  // A new folder may hold files that a sparse checkout had left out.
  const { back = [], visible = [] } = Object.groupBy(more.visible, (path) => (entryOf(path) ? "back" : "visible"));
  return {
    touched: [...new Set([...touched, ...written.filter(entryOf), ...back])],
    roots: [...roots, ...added],
    visible: [...sorted.visible, ...visible],
    ignored: [...sorted.ignored, ...more.ignored],
    repositories: [...sorted.repositories, ...more.repositories],
  };
}
