import { existsSync } from "node:fs";
import { relative } from "node:path";
import type { Checkout } from "../../git/checkout.ts";
import type { Stored } from "./out-dir.ts";

/** How a checkout differs from a commit that tasks started from. */
interface Drift {
  /** Whether commits have since changed more than the task file and what the batch's own patches change. */
  moved: boolean;
  /** The tracked files that differ now, committed or not. */
  paths: Set<string>;
}

/**
 * Judges the results of tasks that worked on a checkout's files as they were. People go on working there and apply the
 * patches one by one, and neither should make them pay for the whole batch again.
 */
export class WorkingFiles {
  readonly #ownPaths: ReadonlySet<string>;
  readonly #taskFile: string;
  readonly #drifts = new Map<string, Promise<Drift>>();

  constructor(results: Iterable<Stored>, taskFile: string) {
    this.#ownPaths = new Set(Iterator.from(results).flatMap(({ changed = [] }) => changed));
    this.#taskFile = taskFile;
  }

  /** Why a result no longer stands, if it does not. */
  async whyOutdated(checkout: Checkout, stored: Stored, patch: string): Promise<string | undefined> {
    const { commit = "HEAD", changed = [] } = stored;
    const drift = await this.#drifts.getOrInsertComputed(`${commit} ${checkout.root}`, () =>
      this.#drift(checkout, commit),
    );
    const applies = (...flags: string[]): Promise<boolean> =>
      checkout.text(["apply", "--check", ...flags, patch]).then(
        () => true,
        () => false,
      );
    const hasPatch = existsSync(patch);
    const touched = hasPatch && changed.some((path) => drift.paths.has(path));
    if (!drift.moved && !touched) return undefined;
    if (hasPatch && (await applies("--reverse"))) return undefined;
    if (drift.moved) return "new commits";
    return (await applies()) ? undefined : "patch no longer applies";
  }

  async #drift(checkout: Checkout, commit: string): Promise<Drift> {
    const differing = (...to: string[]): Promise<string[]> =>
      checkout.records(["diff", "--name-only", "--no-renames", "-z", "--end-of-options", commit, ...to, "--"]);
    const taskFile = relative(checkout.root, this.#taskFile);
    try {
      const [committed, all] = await Promise.all([differing("HEAD"), differing()]);
      return { moved: committed.some((path) => path !== taskFile && !this.#ownPaths.has(path)), paths: new Set(all) };
    } catch {
      // The commit is gone, as from a shallow clone that was made later.
      return { moved: true, paths: new Set() };
    }
  }
}
