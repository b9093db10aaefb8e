import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Checkout } from "../git/checkout.ts";
import { findRepository } from "../git/repository.ts";
import { writeAtomically } from "../util/atomic-write.ts";
import { PhiError } from "../util/errors.ts";
import { realPath } from "../util/paths.ts";
import { type Backup, Backups } from "./backups.ts";
import { Folder, liesIn } from "./folder.ts";
import { listIgnored } from "./ignored-files.ts";
import { type Look, lookAt, type LookOptions, type Overlay } from "./look.ts";
import type { IndexSource } from "./private-index.ts";
import { TrackedFiles, type TrackedRecord, type TrackedSetup, treeOf } from "./tracked-files.ts";

/** With more files touched than this, as in a fresh copy, it is cheaper for git to read them than to save them. */
const MAX_UNREFRESHED = 50;
const RECORD_FILE = "baseline.json";

export interface BaselineSetup extends TrackedSetup {
  /** The checkout that the tree is a copy of. */
  original?: Folder;
  overlay?: Overlay;
  /** Whether the content of an untracked file is worth saving; by default it is. */
  keeps?: (path: string) => boolean;
  signal?: AbortSignal;
}

/** How a tree differs from its baseline. Paths are from the root, and sorted. */
export interface Changes {
  /** What git would see. */
  paths: string[];
  /** Files that git ignores, but for those in large folders that nothing named. */
  ignored: string[];
}

type LookScope = Pick<LookOptions, "signal" | "only" | "isRepository">;

interface BaselineRecord {
  repositories: TrackedRecord[];
  backups: Record<string, Backup>;
  unlisted: string[];
}

/** A working tree's starting state, with its submodules and nested repositories as plain folders. */
export class Baseline {
  readonly tree: Folder;
  readonly backups: Backups;
  /** The outermost first. */
  readonly repositories: TrackedFiles[] = [];
  /** The checkouts behind them. */
  readonly checkouts: Checkout[] = [];
  /** The files that git stores through a filter other than Git LFS, as it does encrypted ones. */
  readonly filtered: string[] = [];
  /** Git's config in the outermost one. */
  config: IndexSource["config"] = {};
  readonly #setup: BaselineSetup;
  /** Ignored folders whose files have no backup. */
  readonly #unlisted: Set<string>;
  /** Files in those that are known to be new. */
  readonly #created = new Set<string>();
  readonly #looks = new Map<string, Look>();
  #lastUnlisted: readonly string[] = [];

  static async take(setup: BaselineSetup): Promise<Baseline> {
    const baseline = new Baseline(setup);
    await baseline.#add("", setup.checkout);
    return baseline;
  }

  /** Opens one that was stored in `setup.folder`. */
  static load(setup: BaselineSetup): Baseline {
    return new Baseline(setup, JSON.parse(readFileSync(join(setup.folder, RECORD_FILE), "utf8")) as BaselineRecord);
  }

  private constructor(setup: BaselineSetup, record?: BaselineRecord) {
    const { folder, place, original } = setup;
    this.#setup = setup;
    this.tree = treeOf(place);
    this.backups = new Backups(
      { tree: this.tree, folder: new Folder(join(folder, "before")), original },
      record?.backups,
    );
    this.#unlisted = new Set(record?.unlisted);
    for (const each of record?.repositories ?? []) {
      this.repositories.push(new TrackedFiles(this.#folderFor(each.prefix), place, each));
    }
  }

  /** The same start, for an overlay on top of this one's tree. It needs this one's folder for as long as it is used. */
  fork(setup: BaselineSetup): Baseline {
    const fork = new Baseline(setup, {
      repositories: [],
      backups: Object.fromEntries(this.backups.records),
      unlisted: this.unlisted,
    });
    for (const path of this.backups.folder.files()) fork.backups.folder.copyFrom(this.backups.folder, path);
    fork.repositories.push(...this.repositories.map((each) => each.in(setup.place)));
    fork.filtered.push(...this.filtered);
    fork.config = this.config;
    for (const [prefix, look] of this.#looks) fork.#looks.set(prefix, look);
    return fork;
  }

  /** The outermost untracked paths, as the last scan found them. */
  get untrackedRoots(): string[] {
    return [...this.#looks.values()].flatMap(({ roots }) => roots);
  }

  /** So that it outlasts a run that is killed. */
  store(): void {
    const record: BaselineRecord = {
      repositories: this.repositories.map((each) => each.record),
      backups: Object.fromEntries(this.backups.records),
      unlisted: this.unlisted,
    };
    writeAtomically(join(this.#setup.folder, RECORD_FILE), JSON.stringify(record));
  }

  repositoryOf(path: string): TrackedFiles {
    return this.repositories.findLast(({ record }) => path.startsWith(record.prefix)) ?? this.repositories[0]!;
  }

  get unlisted(): string[] {
    return [...this.#unlisted];
  }

  isUnlisted(path: string): boolean {
    return liesIn(path, this.#unlisted);
  }

  /** Saves a file in a large ignored folder, before something changes it. */
  watch(path: string): void {
    if (!this.isUnlisted(path) || this.#created.has(path)) return;
    if (this.tree.stat(path)) this.backups.save(path, { isIgnored: true });
    else if (!this.backups.records.has(path)) this.markCreated(path);
  }

  /** Says that a path was not there at the start. */
  markCreated(path: string): void {
    this.backups.records.delete(path);
    this.backups.folder.remove(path);
    this.#created.add(path);
  }

  /** Makes the start an earlier one, in which the file was as `earlier` has it. */
  rewind(path: string, earlier: Folder, isIgnored: boolean): void {
    if (!earlier.file(path) && isIgnored) return this.markCreated(path);
    this.backups.folder.copyFrom(earlier, path);
    this.backups.records.set(path, { signature: "unknown", ...(isIgnored && { isIgnored }) });
  }

  /** Takes ignored files, and the large ignored folders that the last scan found, for a part of the start. */
  absorb(paths: readonly string[]): void {
    for (const folder of this.#lastUnlisted) this.#unlisted.add(folder);
    for (const path of paths) {
      this.#created.delete(path);
      this.backups.records.delete(path);
      this.backups.folder.remove(path);
      if (!this.isUnlisted(path) && this.tree.file(path)) this.backups.save(path, { isIgnored: true });
    }
  }

  /** Without `only`, git reads the whole tree. */
  async scan({ signal, only }: Pick<LookOptions, "signal" | "only"> = {}): Promise<Changes> {
    const isRepository = (folder: string): boolean => this.repositories.some(({ record }) => record.prefix === folder);
    const seen = await Promise.all(
      this.repositories.map((each) => this.#candidatesIn(each, { signal, only, isRepository })),
    );
    const listed = listIgnored(
      this.tree,
      [...this.#looks.values()].flatMap(({ ignored }) => ignored),
    );
    this.#lastUnlisted = listed.unlisted;
    const visible = new Set(seen.flat());
    const changes: Changes = { paths: [], ignored: [] };
    for (const path of new Set([...visible, ...this.backups.records.keys(), ...listed.files, ...this.#created])) {
      const backup = this.backups.records.get(path);
      // Without a backup it may be new, or an old file that a changed rule has brought to light.
      if (!backup && this.isUnlisted(path) && !this.#created.has(path)) continue;
      if (!backup && path.includes("\ufffd")) {
        throw new PhiError("patch", `The name of ${path} is not UTF-8. Rename it.`);
      }
      if (!(await this.backups.hasChanged(path))) continue;
      // A file that was ignored stays out of patches whatever happens to the rules, since it may hold secrets.
      changes[(backup ? backup.isIgnored : !visible.has(path)) ? "ignored" : "paths"].push(path);
    }
    return { paths: changes.paths.sort(), ignored: changes.ignored.sort() };
  }

  async #look(tracked: TrackedFiles, options: LookScope): Promise<Look> {
    const [{ tree }, { overlay }, { prefix }] = [this, this.#setup, tracked.record];
    const look = await lookAt(tracked, { ...options, tree, overlay, last: this.#looks.get(prefix) });
    this.#looks.set(prefix, look);
    return look;
  }

  /** Gets from git what the touched files were. Returns the untracked files that git would see. */
  async #candidatesIn(tracked: TrackedFiles, options: LookScope): Promise<string[]> {
    const [{ touched, visible }, forced, entryOf] = await Promise.all([
      this.#look(tracked, options),
      tracked.forced(),
      tracked.entries(),
    ]);
    const unsaved = touched.filter((path) => !this.backups.records.has(path) && entryOf(path));
    if (unsaved.length > 0) await tracked.restore(unsaved, this.backups.folder);
    for (const path of unsaved) this.backups.records.set(path, { signature: "unknown" });
    return [...visible, ...forced.filter((path) => !entryOf(path))];
  }

  async #add(prefix: string, checkout: Checkout | undefined): Promise<void> {
    const { signal, overlay, keeps = () => true } = this.#setup;
    const setup = { ...this.#setup, folder: this.#folderFor(prefix), checkout };
    const { tracked, config, filtered } = await TrackedFiles.take(setup, prefix);
    this.repositories.push(tracked);
    if (checkout) this.checkouts.push(checkout);
    if (!prefix) this.config = config;
    this.filtered.push(...filtered);
    const scope = { signal, isRepository: (folder: string) => this.tree.stat(`${folder}.git`) !== undefined };
    const [first, staged] = await Promise.all([this.#look(tracked, scope), tracked.staged()]);
    const needsRefresh = first.touched.length > MAX_UNREFRESHED;
    if (needsRefresh) await tracked.index.refresh({ signal, inOriginal: overlay !== undefined });
    const look = needsRefresh ? await this.#look(tracked, scope) : first;

    for (const folder of [...(await tracked.submodules()).map((path) => `${path}/`), ...look.repositories]) {
      if (!this.tree.stat(folder.slice(0, -1))?.isDirectory()) continue;
      await this.#add(folder, await this.#nestedCheckout(folder));
      // A submodule's `.git` is a file that says where its repository is.
      if (this.tree.file(`${folder}.git`)) this.backups.save(`${folder}.git`, { isIgnored: true });
    }
    const { files, unlisted } = listIgnored(this.tree, look.ignored);
    for (const folder of unlisted) this.#unlisted.add(folder);
    const save = (path: string, more: Partial<Backup>): void =>
      keeps(path) ? this.backups.save(path, more) : this.backups.note(path, { ...more, isUncertain: true });
    const present = staged.filter((path) => this.tree.file(path));
    for (const path of [...look.touched, ...present, ...filtered, ...look.visible]) save(path, {});
    for (const path of files) save(path, { isIgnored: true });
  }

  /** Nothing if its `.git` leads to a repository that does not lead back, as a stranger's could. */
  async #nestedCheckout(folder: string): Promise<Checkout | undefined> {
    const { checkout, place, signal } = this.#setup;
    const root = resolve(checkout?.root ?? place.root, folder);
    const found = realPath(root) === root ? findRepository(root) : undefined;
    if (found?.root !== root || !found.gitDir) return undefined;
    const env = { ...place.env, GIT_DIR: undefined, GIT_WORK_TREE: undefined };
    return Checkout.find({ cwd: root, env, addDirs: [place.root, ...(place.addDirs ?? [])], signal }).catch(
      () => undefined,
    );
  }

  #folderFor(prefix: string): string {
    return join(this.#setup.folder, "indexes", Bun.hash(prefix).toString(36));
  }
}
