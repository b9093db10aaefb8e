import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { namesIn, statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import type { Env } from "../../util/types.ts";
import { type Backup, backUp, restore } from "./file-backup.ts";

const KEPT_MS = 14 * 24 * 60 * 60_000;
/** A process that rewrites a file for ever must not fill the disk. */
const MAX_COPIES = 100;
const MAX_COPY_BYTES = 1024 * 1024;

function sizeOf(backup: Backup): number {
  if (backup?.type !== "folder") return backup?.type === "file" ? backup.bytes.length : 0;
  return backup.entries.values().reduce((sum, entry) => sum + sizeOf(entry), 0);
}

/** Copies of what phi is about to undo in protected paths. It cannot tell a command's changes from the user's. */
export class UndoneChanges {
  readonly #env: Env;
  #folder?: string;
  #count = 0;
  #untold: string[] = [];

  constructor(env: Env) {
    this.#env = env;
  }

  /** A failure must not keep the path from being restored. */
  keep(path: string): void {
    if (++this.#count > MAX_COPIES) return;
    orUndefined(() => {
      const skip = (): boolean => false;
      const content = backUp(path, undefined, skip);
      if (!content || sizeOf(content) > MAX_COPY_BYTES) return;
      const copy = join((this.#folder ??= this.#makeFolder()), `${this.#count}-${basename(path)}`);
      restore(copy, content, skip);
      this.#untold.push(copy);
    });
  }

  /** The copies made since the last call. */
  take(): string[] {
    return this.#untold.splice(0);
  }

  #makeFolder(): string {
    const parent = join(phiHome(this.#env), "undone");
    for (const old of namesIn(parent).map((name) => join(parent, name))) {
      if (Date.now() - (statOf(old)?.mtimeMs ?? Infinity) > KEPT_MS) removeTree(old);
    }
    const folder = join(parent, crypto.randomUUID().slice(0, 8));
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }
}
