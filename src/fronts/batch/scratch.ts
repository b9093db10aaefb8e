import { lstatSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { once } from "../../util/async.ts";
import { tempRoot } from "../../util/folders.ts";
import { tryLock } from "../../util/lock.ts";
import { removeLargeTree } from "../../util/remove.ts";
import type { Env } from "../../util/types.ts";

const PREFIX = "phi-batch-";
const LOCK_NAME = "lock";

/** A temporary folder for worktrees and fetched repositories. That of a killed process is removed by the next. */
export class Scratch implements AsyncDisposable {
  readonly #parent: string;
  readonly #resources = new AsyncDisposableStack();

  constructor(env: Env) {
    this.#parent = tempRoot(env);
  }

  /** Made on first use. */
  readonly folder = once((): string => {
    const others = readdirSync(this.#parent).filter((name) => name.startsWith(PREFIX));
    const swept = Promise.allSettled(others.map((name) => removeIfAbandoned(join(this.#parent, name))));
    this.#resources.defer(async () => void (await swept));
    const folder = mkdtempSync(join(this.#parent, PREFIX));
    this.#resources.use(tryLock(join(folder, LOCK_NAME)));
    // What cannot be removed is left to the system, which empties its temporary folder.
    this.#resources.defer(() => removeLargeTree(folder).catch(() => {}));
    return folder;
  });

  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync();
  }
}

async function removeIfAbandoned(folder: string): Promise<void> {
  const [stats, lockFile] = [lstatSync(folder), join(folder, LOCK_NAME)];
  // A folder that has no lock yet is being made.
  if (!stats.isDirectory() || stats.uid !== process.getuid?.() || !lstatSync(lockFile).isSymbolicLink()) return;
  using lock = tryLock(lockFile);
  if (lock) await removeLargeTree(folder);
}
