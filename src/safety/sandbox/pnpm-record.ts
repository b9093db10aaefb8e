import { existsSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { foldersFromRepositoryRoot, userHome } from "../../util/folders.ts";
import { realPath, smallText } from "../../util/paths.ts";
import type { Profile } from "./profile.ts";
import { PNPM, PNPM_STORE, scratchFolder } from "./stores.ts";

/** How far below the working directory a command such as `cd web && pnpm add` is looked out for. */
const MAX_DEPTH = 3;
const RECORD = "node_modules/.modules.yaml";
/** In YAML or in JSON. The folder is followed by the version of the store's format. */
const STORE_DIR = /(?<=^ *"?storeDir"?: *["']?)\/.*(?=\/v\d+["']?,?$)/m;

function usualStore({ env }: Profile): string {
  const data = process.platform === "darwin" ? "Library" : ".local/share";
  return realPath(join(env.PNPM_HOME || join(env.XDG_DATA_HOME || join(userHome(env), data), "pnpm"), "store"));
}

/**
 * pnpm notes its store in `node_modules`, and with any other store refuses to work there or wipes it. So the note names
 * the job's store while commands run, and the user's at all other times.
 */
export class PnpmRecord {
  readonly #profile: Profile;
  readonly #files: Set<string>;
  readonly #originals = new Map<string, string>();
  #running = 0;

  constructor(profile: Profile) {
    this.#profile = profile;
    this.#files = new Set(foldersFromRepositoryRoot(profile.cwd).map((folder) => join(folder, RECORD)));
  }

  /** For the time of one command. */
  pointAtScratch(command: string): Disposable {
    const store = scratchFolder(this.#profile, PNPM_STORE);
    if (PNPM.test(command)) this.#addProjectsBelow(this.#profile.cwd, MAX_DEPTH);
    if (existsSync(store)) this.#rewrite(() => store);
    this.#running++;
    return { [Symbol.dispose]: () => void (--this.#running === 0 && this.restore()) };
  }

  /** A first install has no original, and nor has one that a killed job left. */
  restore(): void {
    this.#rewrite((file) => this.#originals.get(file) ?? usualStore(this.#profile));
  }

  #addProjectsBelow(folder: string, depth: number): void {
    const entries = orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    for (const entry of entries) {
      const { name } = entry;
      if (name === "package.json") this.#files.add(join(folder, RECORD));
      if (depth > 0 && entry.isDirectory() && !/^(?:\.|node_modules$)/.test(name)) {
        this.#addProjectsBelow(join(folder, name), depth - 1);
      }
    }
  }

  #rewrite(storeFor: (file: string) => string): void {
    for (const file of this.#files) {
      const text = smallText(file) ?? "";
      const [store] = STORE_DIR.exec(text) ?? [];
      if (!store) continue;
      if (!store.endsWith(`/${PNPM_STORE}`)) this.#originals.set(file, store);
      const wanted = storeFor(file);
      if (wanted === store) continue;
      // In read-only mode pnpm changes nothing there either.
      orUndefined(() => {
        const { atimeMs, mtimeMs } = statSync(file);
        writeFileSync(
          file,
          text.replace(STORE_DIR, () => wanted),
        );
        utimesSync(file, atimeMs / 1000, mtimeMs / 1000);
      });
    }
  }
}
