import type { Baseline, Changes } from "../../changes/baseline.ts";
import { Folder } from "../../changes/folder.ts";
import { merge } from "../../changes/work.ts";
import type { PrivateCopy } from "../../copy/private-copy.ts";
import { CLOCK_TICK_MS } from "../../workspace/kernel.ts";

/** Takes out of an overlay what the user changes in its original meanwhile, which shows through. */
export class ForeignChanges {
  readonly #copy: PrivateCopy;
  readonly #baseline: Baseline;
  readonly #original: Folder;
  /** Files that the copy had in its own right at the start, as from `--setup`. */
  readonly #own: Set<string>;
  /** The signature that each file had in the original when its change was taken out. */
  readonly #handled = new Map<string, string>();

  constructor(copy: PrivateCopy, baseline: Baseline) {
    this.#copy = copy;
    this.#baseline = baseline;
    this.#original = new Folder(copy.source.root);
    this.#own = new Set(baseline.backups.records.keys().filter((path) => copy.hasOwn(path)));
  }

  /** Returns whether any file was changed. `scratch` is an empty folder. */
  async takeOut({ paths, ignored }: Changes, scratch: Folder): Promise<boolean> {
    const [{ tree, backups }, { written, madeAt, place }] = [this.#baseline, this.#copy];
    const changedThere: string[] = [];
    for (const path of [...paths, ...ignored]) {
      const isRecent = (this.#original.file(path)?.ctimeMs ?? Infinity) >= madeAt - CLOCK_TICK_MS;
      if (
        !isRecent ||
        !backups.knows(path) ||
        this.#own.has(path) ||
        this.#handled.get(path) === this.#original.signature(path)
      ) {
        continue;
      }
      if (await this.#original.agreesWith(backups.folder, path)) continue;
      this.#handled.set(path, this.#original.signature(path));
      changedThere.push(path);
    }
    // The model's edit may have been made on top of the user's.
    const { both = [], theirs = [] } = Object.groupBy(changedThere, (path) => (written.stat(path) ? "both" : "theirs"));
    const undoing = {
      before: this.#original,
      after: backups.folder,
      paths: both.filter((path) => backups.folder.file(path)),
    };
    const merged = await merge(undoing, tree, scratch, place.env);
    tree.updateFrom(merged.result, merged.paths);
    tree.updateFrom(backups.folder, theirs);
    return theirs.length + merged.paths.length > 0;
  }
}
