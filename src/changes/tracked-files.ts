import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Checkout } from "../git/checkout.ts";
import { recordsOf } from "../git/run.ts";
import { once } from "../util/async.ts";
import { realPath, smallText, statOf } from "../util/paths.ts";
import { Folder, signatureOf } from "./folder.ts";
import { LFS, lfsObject } from "./lfs.ts";
import {
  configOf,
  type GitPlace,
  type IndexEntry,
  type IndexSource,
  type Listing,
  PrivateIndex,
  userGitFile,
  type Where,
} from "./private-index.ts";

/** What is stored of one repository of a checkout, to open it again. */
export interface TrackedRecord {
  /** Its folder from the checkout's root: empty, or ending in a slash. */
  prefix: string;
  /** The commit that it was at. */
  head?: string;
  /** The folders that may hold its Git LFS objects. */
  lfs: string[];
  /** Its own index as commands know it, and that file's signature at the start. */
  index?: { path: string; signature: string };
  /** Whether git may store a file in another form than it has on disk. */
  converts: boolean;
  /** Files that a sparse checkout leaves out. */
  absent: string[];
}

export interface TrackedSetup {
  /** For phi's own files. */
  folder: string;
  place: GitPlace;
  /** The repository whose index and objects describe the tree. Absent for a folder that is in none. */
  checkout?: Checkout;
  /** Where a copy of a git folder's objects is, or will be before anything can remove them. */
  backupOf?: (gitDir: string) => string;
}

interface Taken {
  tracked: TrackedFiles;
  config: IndexSource["config"];
  /** The files that pass through a filter of the checkout's, so that git alone cannot give them back. */
  filtered: string[];
}

/** The path that this process finds the tree under. */
export function treeOf({ root, namespace }: Pick<GitPlace, "root" | "namespace">): Folder {
  return new Folder((namespace?.root ?? "") + root);
}

/** One repository's tracked files as they were at the start. Paths are from the root of the outermost checkout. */
export class TrackedFiles {
  readonly record: TrackedRecord;
  readonly index: PrivateIndex;
  readonly #tree: Folder;
  readonly #listing: () => Promise<Listing>;

  static async take({ folder, place, checkout, backupOf }: TrackedSetup, prefix: string): Promise<Taken> {
    const [config, head]: [IndexSource["config"], string?] = checkout
      ? await Promise.all([configOf(checkout), headOf(checkout)])
      : [{}];
    const gitDirs = checkout ? [...(backupOf ? [backupOf(checkout.commonDir)] : []), checkout.commonDir] : [];
    const objects = checkout
      ? [...gitDirs.slice(0, -1).map((gitDir) => join(gitDir, "objects")), checkout.objects]
      : [];
    const own = { ...place, root: resolve(place.root, prefix) };
    const index = PrivateIndex.create(folder, own, { checkout, config, objects });
    const lfs = gitDirs.map((gitDir) => join(resolve(gitDir, config["lfs.storage"] ?? "lfs"), "objects"));
    const tracked = new TrackedFiles(folder, place, { prefix, head, lfs, converts: false, absent: [] });

    const { flagged, attributeFiles } = await tracked.#listing();
    const { record } = tracked;
    const { root = "" } = place.namespace ?? {};
    const ownGit = join(own.root, ".git");
    const path = join(statOf(root + ownGit)?.isDirectory() ? ownGit : (checkout?.gitDir ?? ownGit), "index");
    record.index = { path, signature: signatureOf(statOf(root + path)) };
    record.absent = flagged.filter((file) => !tracked.#tree.stat(file));
    const attributes = [join(folder, "info/attributes"), userGitFile(config, "attributes", place)]
      .concat(attributeFiles.filter((file) => tracked.#tree.file(file)).map((file) => tracked.#tree.locate(file)))
      .flatMap((file) => smallText(file) ?? []);
    record.converts = attributes.length > 0 || !/^(?:false|no|off|0)$/i.test(config["core.autocrlf"] ?? "false");
    const drivers = new Set(
      attributes.flatMap((text) => [...text.matchAll(/\sfilter=([\w.-]+)/g)].map(([, name]) => name)),
    );
    drivers.delete(LFS);
    const pathspecs = [...drivers].map((driver) => `:(attr:filter=${driver})`);
    const filtered = pathspecs.length > 0 ? recordsOf(await index.inTree(["ls-files", "-z", ...pathspecs])) : [];
    return { tracked, config, filtered: tracked.#outer(filtered) };
  }

  constructor(folder: string, place: GitPlace, record: TrackedRecord, listing?: () => Promise<Listing>) {
    const own = { ...place, root: resolve(place.root, record.prefix) };
    this.record = record;
    this.index = new PrivateIndex(folder, own);
    this.#tree = treeOf(own);
    this.#listing = listing ?? once(() => this.index.list());
  }

  /** The same files, for a copy of the tree. */
  in(place: GitPlace): TrackedFiles {
    return new TrackedFiles(this.index.gitDir, place, this.record, this.#listing);
  }

  /** Its index's entries. */
  async entries(): Promise<(path: string) => IndexEntry | undefined> {
    const { entryOf } = await this.#listing();
    return (path) => entryOf(this.#inner(path));
  }

  async attributeFiles(): Promise<string[]> {
    return this.#outer((await this.#listing()).attributeFiles);
  }

  /** One at a time, since a large repository has very many. */
  async paths(): Promise<IteratorObject<string>> {
    return Iterator.from((await this.#listing()).paths()).map((path) => this.record.prefix + path);
  }

  async hasPath(matches: (path: string) => boolean): Promise<boolean> {
    return (await this.paths()).some(matches);
  }

  async links(): Promise<string[]> {
    return this.#outer((await this.#listing()).links());
  }

  async submodules(): Promise<string[]> {
    return this.#outer((await this.#listing()).submodules);
  }

  /** The tracked files that may have changed. */
  async touched(where: Where): Promise<string[]> {
    const absent = new Set(this.record.absent);
    const touched = this.#isGone(where) ? [...(await this.#listing()).paths()] : await this.index.touched(where);
    return this.#outer(touched.filter((path) => !absent.has(path) || this.#tree.file(path)));
  }

  async untracked(where: Where): Promise<string[]> {
    return this.#isGone(where) ? [] : this.#outer(await this.index.untracked(where));
  }

  /** Git may not give these back with the line endings that they have, since somebody has edited them. */
  async staged(): Promise<string[]> {
    const { head, converts } = this.record;
    return head && converts ? this.#outer(await this.index.stagedSince(head)) : [];
  }

  async ignoredAmong(paths: readonly string[]): Promise<string[]> {
    return this.#outer(await this.index.ignoredAmong(paths.map((path) => this.#inner(path))));
  }

  /** The ignored files that have been added to the repository's own index. */
  async forced(): Promise<string[]> {
    const { index } = this.record;
    const stats = index && statOf(this.index.locate(index.path));
    if (!index || !stats?.isFile() || signatureOf(stats) === index.signature) return [];
    return this.#outer(await this.index.forcedInto(index.path));
  }

  /** The content of each path in the commit that the repository was at. */
  async committed(paths: readonly string[]): Promise<(Buffer | undefined)[]> {
    const { head } = this.record;
    return head ? this.index.blobs(paths.map((path) => `${head}:${this.#inner(path)}`)) : paths.map(() => undefined);
  }

  /** Writes files into a folder with the bytes that they had on disk. */
  async restore(paths: readonly string[], target: Folder): Promise<void> {
    const [inner, folder] = [paths.map((path) => this.#inner(path)), new Folder(target.locate(this.record.prefix))];
    const [sizes] = await Promise.all([
      this.record.converts ? this.index.sizesOnDisk(inner) : new Map<string, number>(),
      this.index.checkOut(inner, folder.path),
    ]);
    for (const [path, size] of sizes) {
      const stats = folder.file(path);
      // Git writes zero for a size that it does not know.
      if (stats?.isFile() && size !== 0 && size !== stats.size) this.#mend(folder, path, size);
    }
  }

  /** What git checks out is not what was there if that was a Git LFS file, or had other line endings. */
  #mend(folder: Folder, path: string, size: number): void {
    const object = lfsObject(folder, path, this.record.lfs);
    if (object) return folder.write(path, readFileSync(object));
    const text = folder.read(path)?.toString("latin1") ?? "";
    // One with mixed endings can be had only from the tree, as after a `touch`.
    const present = this.#tree.file(path)?.size === size ? this.#tree.read(path)?.toString("latin1") : undefined;
    const withEnding = (content: string, ending: string): string => content.replace(/\r?\n/g, ending);
    const isAsPresent = present !== undefined && withEnding(present, "\n") === withEnding(text, "\n");
    const original = isAsPresent
      ? present
      : ["\n", "\r\n"].map((ending) => withEnding(text, ending)).find(({ length }) => length === size);
    if (original) folder.write(path, Buffer.from(original, "latin1"));
  }

  #isGone({ inOriginal }: Where): boolean {
    const { root, namespace } = this.index.place;
    const view = (!inOriginal && namespace?.root) || "";
    return !statOf(view + root)?.isDirectory() || realPath(root, view) !== root;
  }

  #inner(path: string): string {
    return path.slice(this.record.prefix.length);
  }

  #outer(paths: Iterable<string>): string[] {
    return Array.from(paths, (path) => this.record.prefix + path);
  }
}

function headOf(checkout: Checkout): Promise<string | undefined> {
  return checkout.commitOf("HEAD").catch(() => undefined);
}
