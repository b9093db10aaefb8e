import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Baseline } from "../../changes/baseline.ts";
import { Folder, liesIn, signatureOf } from "../../changes/folder.ts";
import { differences, type Survey, survey } from "../../changes/survey.ts";
import type { PrivateCopy } from "../../copy/private-copy.ts";
import { isWithin, statOf } from "../../util/paths.ts";

/** Toolchains' caches in a job's temporary folder. Their entries are named by their content, so none can mislead. */
const TEMP_CACHES = ".cache";

interface Surveys {
  untracked: Survey;
  temp: Survey;
}

interface UntrackedSetup {
  baseline: Baseline;
  tempDir: () => string;
  isPhis: (path: string) => boolean;
  /** Of a mounted copy, only what has been written is surveyed. The rest is as its original has it. */
  overlay?: PrivateCopy;
}

/** Follows what commands do where git does not look: in ignored folders, and in the job's temporary one. It goes by the baseline's last scan. */
export class Untracked {
  /** What `changed` found in the tree, unless the model has done more since. */
  lastChanged?: string[];
  /** The paths that installs have brought, and that the start never had. */
  readonly added = new Set<string>();
  readonly #uninstalled = new Set<string>();
  readonly #baseline: Baseline;
  readonly #temp: () => Folder;
  readonly #isPhis: (path: string) => boolean;
  readonly #overlay?: PrivateCopy;
  /** Those that have gone since too. */
  readonly #roots = new Set<string>();
  #start?: Surveys;
  #beforeInstall?: Surveys;

  constructor({ baseline, tempDir, isPhis, overlay }: UntrackedSetup) {
    this.#overlay = overlay;
    this.#baseline = baseline;
    this.#temp = () => new Folder(tempDir());
    this.#isPhis = isPhis;
  }

  /** Call before a command. Only the first pays for reading every ignored folder, and a job with none never does. */
  async begin(): Promise<void> {
    this.#start ??= await this.#survey();
  }

  /** Whether a file is as the first command found it. */
  isUntouched(path: string): boolean {
    if (!this.#start) return true;
    const [start, now] = [this.signatureAtStart(path), this.#signatureOf(path)];
    // An overlay may number the original's files differently.
    const isOriginal = this.#overlay && !this.#start.untracked.has(path);
    return isOriginal ? !this.#overlay?.hasOwn(path) && !start === !now : start === now;
  }

  /** Until this is disposed of, files may be moved away and back, which gives them a new change time. */
  lend(paths: readonly string[]): Disposable {
    const untouched = paths.filter((path) => this.isUntouched(path));
    const renew = (path: string): unknown => this.#start?.untracked.set(path, this.#signatureOf(path));
    return { [Symbol.dispose]: () => untouched.forEach(renew) };
  }

  /** Empty for a path that was not there, and before the first command. */
  signatureAtStart(path: string): string {
    const original = this.#start && this.#overlay && new Folder(this.#overlay.source.root);
    return this.#start?.untracked.get(path) ?? signatureOf(original?.stat(path));
  }

  async beginInstall(): Promise<void> {
    this.#beforeInstall = await this.#survey();
    this.#start ??= structuredClone(this.#beforeInstall);
  }

  /** Takes what the install did for a part of the start, and returns those paths. If it failed, what it removed is still needed. */
  async endInstall(succeeded: boolean): Promise<Set<string>> {
    const [start, before, after] = [this.#start, this.#beforeInstall, await this.#survey()];
    this.#beforeInstall = undefined;
    if (!start || !before) return new Set();
    const inTree = differences(before.untracked, after.untracked);
    for (const path of inTree) {
      if (!this.signatureAtStart(path) && !this.#uninstalled.has(path)) this.added.add(path);
      if (!after.untracked.get(path)) this.#uninstalled.add(path);
    }
    const absorb = (name: keyof Surveys, paths: readonly string[]): string[] =>
      paths.filter((path) => {
        const signature = after[name].get(path);
        if (!signature && !succeeded) return false;
        return signature === undefined ? start[name].delete(path) : start[name].set(path, signature);
      });
    absorb("temp", differences(before.temp, after.temp));
    return new Set(absorb("untracked", inTree));
  }

  /** The paths that are new, changed or gone, in the tree and in the temporary folder. */
  async changed(): Promise<{ untracked: string[]; temp: string[] }> {
    if (!this.#start) return { untracked: [], temp: [] };
    const now = await this.#survey();
    const temp = differences(this.#start.temp, now.temp).filter((path) => this.#temp().stat(path)?.isFile());
    this.lastChanged = differences(this.#start.untracked, now.untracked);
    return { untracked: this.lastChanged, temp };
  }

  #signatureOf(path: string): string {
    return signatureOf(this.#baseline.tree.stat(path));
  }

  async #survey(): Promise<Surveys> {
    const { tree, untrackedRoots } = this.#baseline;
    for (const root of untrackedRoots) this.#roots.add(root.replace(/\/$/, ""));
    const own = this.#overlay?.ownPaths("", new Set()).filter((path) => liesIn(path, this.#roots));
    const enters = (path: string): boolean => basename(path) !== ".git" && !this.#isPhis(path);
    const untracked = await survey(tree, own ?? untrackedRoots, enters);
    // What an overlay has removed of its original.
    for (const path of own ?? []) untracked.getOrInsert(path, "");
    return { untracked, temp: await survey(this.#temp(), [""], (path) => path !== TEMP_CACHES) };
  }
}

/** Whether a new symlink leads to something that another machine would not have there. */
export function leadsNowhereElse(
  path: string,
  { tree, root, since }: { tree: Folder; root: string; since: number },
): boolean {
  if (!tree.file(path)?.isSymbolicLink()) return false;
  const link = tree.read(path)!.toString();
  const target = resolve(root, dirname(path), link);
  if (!isAbsolute(link) && !relative(".", join(dirname(path), link)).startsWith("..")) return false;
  const isSystems = /^\/(?:usr|bin|sbin|lib\w*|etc|opt|dev)\//.test(target) && (statOf(target)?.ctimeMs ?? 0) < since;
  return !isSystems || isWithin(target, root);
}
