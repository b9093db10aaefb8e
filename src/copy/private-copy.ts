import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { Folder, parentsOf } from "../changes/folder.ts";
import { mirrorObjects } from "../changes/history.ts";
import { LFS, lfsObject } from "../changes/lfs.ts";
import type { GitPlace } from "../changes/private-index.ts";
import { treeOf } from "../changes/tracked-files.ts";
import type { Checkout } from "../git/checkout.ts";
import { type GitOptions, recordsOf } from "../git/run.ts";
import type { PathRule } from "../safety/permissions/filesystem-policy.ts";
import { PhiError, UsageError } from "../util/errors.ts";
import { phiHome, tempRoot } from "../util/folders.ts";
import { findProgram, isWithin, namesIn, realPath, smallText } from "../util/paths.ts";
import { removeLargeTree } from "../util/remove.ts";
import { oneLine } from "../util/text.ts";
import type { MountNamespace } from "../workspace/namespace.ts";
import { borrowRepository, gitIn, replaceHistory } from "./git-folder.ts";
import { type Mount, openNamespace, suitsOverlay } from "./mounts.ts";
import { ownPaths } from "./own-paths.ts";
import { redirectFiles } from "./redirect.ts";

const MOUNT_FILE = "mount.json";

export interface CopyOptions {
  signal: AbortSignal;
  /** The folder to make it in; the system's temporary one by default. */
  parent?: string;
  /** By default the files are as they are now, uncommitted changes included. */
  commit?: string;
}

/** Copies all but the paths in `skipped`, with times, links and modes. */
export async function copyTree(
  from: string,
  to: string,
  skipped: readonly string[],
  options: GitOptions,
): Promise<void> {
  mkdirSync(to, { recursive: true });
  const entries = namesIn(from)
    .map((name) => join(from, name))
    .filter((path) => !skipped.includes(path));
  const { parted = [], whole = [] } = Object.groupBy(entries, (path) =>
    skipped.some((each) => isWithin(each, path)) ? "parted" : "whole",
  );
  for (const path of parted) await copyTree(path, join(to, basename(path)), skipped, options);
  if (whole.length === 0) return;
  const child = Bun.spawn([findProgram("cp", options) ?? "cp", "-a", ...whole, to], {
    env: {},
    signal: options.signal,
    stderr: "pipe",
  });
  const problem = await child.stderr.text();
  options.signal?.throwIfAborted();
  if ((await child.exited) !== 0) throw new UsageError(`Cannot copy the checkout. ${oneLine(problem, 300)}`);
}

/**
 * A checkout's twin, ignored files included, in which nothing that is written reaches the original. Where the system
 * allows, it is mounted at the original's own path in a namespace, and if it can be, as a copy-on-write overlay.
 */
export class PrivateCopy implements AsyncDisposable {
  readonly source: Checkout;
  readonly folder: string;
  /** Holds the whole copy, or for an overlay what has been written. */
  readonly written: Folder;
  /** Epoch milliseconds. */
  madeAt: number = Date.now();
  /** Set to leave the folder in place, as it holds work that is nowhere else. */
  isKept = false;
  #mount?: Mount;
  #namespace?: MountNamespace & AsyncDisposable;
  /** Folders of the source's objects that the copy's repository reads. */
  #borrowed: string[] = [];
  #hidesHistory = false;
  /** The copies that this is a copy of. */
  #ancestors: string[] = [];

  static async open(source: Checkout, options: CopyOptions): Promise<PrivateCopy> {
    const { commit, signal } = options;
    if (!commit) await source.commitOf("HEAD");
    await using unlessMade = new AsyncDisposableStack();
    const copy = unlessMade.use(PrivateCopy.#empty(source, options));
    const { root, env, commonDir } = source;
    // Instructions and skills are read from the original's path, where another commit's are not.
    const mayMount =
      !commit && env.PHI_COPY !== "plain" && ![copy.folder, realPath(tempRoot(env))].some((own) => isWithin(own, root));
    symlinkSync(root, join(copy.folder, "original"));
    const isOverlay = mayMount && suitsOverlay(root) && (await copy.#mountAs({ kind: "overlay", lower: ["original"] }));
    if (!isOverlay) {
      const skipped = [join(root, ".git"), ...[phiHome(env), tempRoot(env)].map((own) => realPath(own)), copy.folder];
      await copyTree(root, copy.written.path, skipped, { ...source, cwd: root, signal });
      if (mayMount) await copy.#mountAs({ kind: "bind" });
    }
    if (!isOverlay || commonDir !== join(root, ".git")) copy.#borrowed = borrowRepository(source, copy.tree);
    // A mount covers the objects that lie in the checkout.
    for (const folder of copy.#namespace ? copy.#borrowed.filter((each) => isWithin(each, root)) : []) {
      const own = copy.tree.prepare(relative(root, folder));
      mirrorObjects(folder, own);
    }
    if (commit) await copy.#checkOut(commit);
    await copy.#redirect(root);
    unlessMade.move();
    return copy;
  }

  /** Opens one that a killed run left behind, to read its files. */
  static async reopen(source: Checkout, folder: string): Promise<PrivateCopy> {
    const copy = new PrivateCopy(source, folder);
    const mount = smallText(join(folder, MOUNT_FILE));
    if (mount && !(await copy.#mountAs(JSON.parse(mount) as Mount))) {
      throw new PhiError("copy", `Cannot mount ${folder}.`);
    }
    return copy;
  }

  static #empty(source: Checkout, { parent = tempRoot(source.env) }: CopyOptions): PrivateCopy {
    const copy = new PrivateCopy(source, realpathSync(mkdtempSync(join(parent, "phi-worktree-"))));
    mkdirSync(copy.written.path);
    chmodSync(copy.written.path, statSync(source.root).mode);
    return copy;
  }

  private constructor(source: Checkout, folder: string) {
    this.source = source;
    this.folder = folder;
    this.written = new Folder(join(folder, "tree"));
  }

  get place(): GitPlace {
    const { root, env, addDirs } = this.source;
    return { root: this.#namespace ? root : this.written.path, env, addDirs, namespace: this.#namespace };
  }

  get tree(): Folder {
    return treeOf(this.place);
  }

  /** Whether what the user changes in the original meanwhile shows through. */
  get isOverlay(): boolean {
    return this.#mount?.kind === "overlay";
  }

  /** What a sandbox must close, so that nothing can pass on the original's files, and what it must open. */
  get pathRules(): PathRule[] {
    const { root, commonDir } = this.source;
    const isCovered = (path: string): boolean => this.#namespace !== undefined && isWithin(path, root);
    const rules: PathRule[] = [
      ...[root, commonDir, ...this.#ancestors].map((path): PathRule => ({ path, access: "none" })),
      ...(this.#hidesHistory ? [] : this.#borrowed).map((path): PathRule => ({ path: realPath(path), access: "read" })),
    ];
    return rules.filter(({ path }) => !isCovered(path));
  }

  /** Whether the file is the copy's own or one that it inherited from another copy, and not the original's. */
  hasOwn(path: string): boolean {
    return this.#layers.some((layer) => layer.stat(path));
  }

  ownPaths(folder: string, skipped: ReadonlySet<string>): string[] {
    const trees = { layers: this.#layers, original: new Folder(this.source.root), merged: this.tree };
    return [...ownPaths(folder, skipped, trees)];
  }

  /** A copy of this copy, which must not change while that is open. */
  async fork(options: CopyOptions): Promise<PrivateCopy> {
    await using unlessMade = new AsyncDisposableStack();
    const fork = unlessMade.use(PrivateCopy.#empty(this.source, options));
    fork.#borrowed = this.#borrowed;
    fork.madeAt = this.madeAt;
    fork.#hidesHistory = this.#hidesHistory;
    fork.#ancestors = [...this.#ancestors, this.folder];
    symlinkSync(this.source.root, join(fork.folder, "original"));
    symlinkSync(this.written.path, join(fork.folder, "base"));
    const { root } = this.source;
    if (!this.isOverlay) {
      await copyTree(this.written.path, fork.written.path, [], { ...this.source, cwd: root, ...options });
    }
    const mount: Mount | undefined = this.isOverlay ? { kind: "overlay", lower: ["base", "original"] } : this.#mount;
    if (mount && !(await fork.#mountAs(mount))) {
      throw new PhiError("copy", "Cannot mount another copy of the checkout.");
    }
    await fork.#redirect(this.written.path);
    unlessMade.move();
    return fork;
  }

  /** Removes files, and replaces the repository with one that never had them. */
  async hide(hidden: readonly string[], tracked: readonly string[]): Promise<void> {
    const { tree } = this;
    const folders = new Set(tracked.flatMap(parentsOf));
    for (const folder of folders) if (tree.stat(`${folder}/.git`)) tree.prepare(`${folder}/.git`);
    // Python keeps a compiled copy.
    for (const folder of new Set(hidden.map((path) => join(dirname(path), "__pycache__")))) {
      if (tree.stat(folder)) tree.prepare(folder);
    }
    for (const path of hidden) tree.remove(path);
    this.#hidesHistory = true;
    await replaceHistory(
      this.source,
      this.place,
      tracked.filter((path) => tree.file(path)),
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#namespace?.[Symbol.asyncDispose]();
    if (!this.isKept) await removeLargeTree(this.folder);
  }

  get #layers(): Folder[] {
    const inherited = this.#mount?.kind === "overlay" ? this.#mount.lower.slice(0, -1) : [];
    return ["tree", ...inherited].map((layer) => new Folder(realPath(join(this.folder, layer))));
  }

  async #mountAs(mount: Mount): Promise<boolean> {
    this.#namespace = await openNamespace(mount, { folder: this.folder, root: this.source.root, env: this.source.env });
    if (!this.#namespace) return false;
    this.#mount = mount;
    writeFileSync(join(this.folder, MOUNT_FILE), JSON.stringify(mount));
    return true;
  }

  async #checkOut(commit: string): Promise<void> {
    await gitIn(this.place, ["update-ref", "--no-deref", "HEAD", commit]);
    await gitIn(this.place, ["read-tree", "-u", "--reset", commit]);
    await gitIn(this.place, ["clean", "--force", "-d", "--quiet"]);
    // The checkout's filters run nothing here, so git has written pointers.
    for (const path of recordsOf(await gitIn(this.place, ["ls-files", "-z", `:(attr:filter=${LFS})`]))) {
      const object = lfsObject(this.tree, path, [join(this.source.commonDir, "lfs/objects")]);
      if (object) this.tree.write(path, readFileSync(object));
    }
  }

  async #redirect(from: string): Promise<void> {
    if (this.#namespace) return;
    const untracked = await gitIn(this.place, [
      "ls-files",
      "--others",
      "--ignored",
      "--exclude-standard",
      "--directory",
      "-z",
    ]);
    await redirectFiles(this.written, recordsOf(untracked), from);
  }
}
