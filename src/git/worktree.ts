import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { cp } from "node:fs/promises";
import { basename, join } from "node:path";
import { tempRoot } from "../util/folders.ts";
import { removeLargeTree } from "../util/remove.ts";
import { Checkout } from "./checkout.ts";
import { Snapshots } from "./snapshots.ts";

const DEPENDENCY_FOLDERS = new Set(["node_modules", ".venv", "venv", "vendor", "bower_components", "Pods", "deps"]);
/** Tools write to these, and the originals are outside the sandbox. */
const NOT_LINKED = new Set([".git", ".cache", ".vite", ".vite-temp", ".tmp"]);
/** Of a repository's own folder, what a worktree gets a copy of. */
const COPIED = ["refs", "packed-refs", "reftable", "shallow", "info"];

export interface Worktree {
  checkout: Checkout;
  remove(): Promise<void>;
}

export interface WorktreeOptions {
  signal: AbortSignal;
  /** By default the files are as they are now, uncommitted changes included. */
  commit?: string;
  /** The folder to make it in; the system's temporary one by default. */
  parent?: string;
}

/** A second working tree of a repository, with the installed dependencies linked in. */
export async function createWorktree(source: Checkout, options: WorktreeOptions): Promise<Worktree> {
  const { signal, commit, parent = tempRoot(source.env) } = options;
  const head = commit ?? (await source.commitOf("HEAD"));
  using snapshots = commit ? undefined : new Snapshots(source);
  const [tree = head, borrowed] = await Promise.all([snapshots?.take(signal), borrowedFolders(source)]);

  await using undo = new AsyncDisposableStack();
  const root = realpathSync(mkdtempSync(join(parent, "phi-worktree-")));
  undo.defer(() => removeLargeTree(root));
  const gitDir = join(root, ".git");
  await borrowRepository(source, gitDir);
  const env = { ...source.env, GIT_DIR: gitDir, GIT_WORK_TREE: root };
  const checkout = await Checkout.find({ cwd: root, env, addDirs: source.addDirs });
  await checkout.text(["update-ref", "--no-deref", "HEAD", head], { signal });

  const reading = { env: snapshots?.objectsEnv, signal };
  await checkout.text(["read-tree", "-u", "--reset", tree], reading);
  // Back to HEAD, so that `git diff` there shows what it shows here.
  if (snapshots) await checkout.text(["read-tree", "--reset", "HEAD"], reading);
  for (const folder of borrowed) linkEntries(join(source.root, folder), join(root, folder));

  const made = undo.move();
  return { checkout, remove: () => made.disposeAsync() };
}

/**
 * Makes a repository that reads the source's objects and has its own copy of all else. With `git worktree add`, jobs
 * would share branches and one stash with each other and the user, and git fails on a worktree that is half made.
 */
async function borrowRepository({ commonDir, objects }: Checkout, gitDir: string): Promise<void> {
  mkdirSync(join(gitDir, "objects/info"), { recursive: true });
  mkdirSync(join(gitDir, "refs"));
  writeFileSync(join(gitDir, "objects/info/alternates"), `${objects}\n`);
  writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
  const own = `[core]\nbare = false\nworktree = ..\n[lfs]\nstorage = ${JSON.stringify(join(commonDir, "lfs"))}\n`;
  writeFileSync(join(gitDir, "config"), `${readFileSync(join(commonDir, "config"), "utf8")}\n${own}`);
  // A link could bring in a file that the job may not read, and a copied lock would never be released.
  const isPlain = (path: string): boolean => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return !path.endsWith(".lock") && stats !== undefined && (stats.isFile() || stats.isDirectory());
  };
  for (const name of COPIED.filter((name) => isPlain(join(commonDir, name)))) {
    await cp(join(commonDir, name), join(gitDir, name), { recursive: true, filter: isPlain });
  }
}

/** What a checkout needs to build but git does not give it: ignored dependency folders, and submodules. */
async function borrowedFolders(source: Checkout): Promise<string[]> {
  const hasSubmodules = existsSync(join(source.root, ".gitmodules"));
  const [ignored, staged] = await Promise.all([
    source.records(["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"]),
    hasSubmodules ? source.records(["ls-files", "--stage", "-z"]) : [],
  ]);
  const submodules = staged.flatMap((record) => /^160000 [^\t]*\t([^]*)/.exec(record)?.[1] ?? []);
  const dependencies = ignored.filter((path) => DEPENDENCY_FOLDERS.has(basename(path)));
  return [...dependencies, ...submodules].filter((folder) => existsSync(join(source.root, folder, "/")));
}

/**
 * Links entry by entry, not the folder whole: caches stay writable, and a package manager's relative links to the
 * project's own packages lead to the worktree's copies.
 */
function linkEntries(from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [original, link] = [join(from, entry.name), join(to, entry.name)];
    if (NOT_LINKED.has(entry.name) || existsSync(link)) continue;
    if (entry.isSymbolicLink()) symlinkSync(readlinkSync(original), link);
    else if (entry.isFile()) copyFileSync(original, link);
    else if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) linkEntries(original, link);
    else symlinkSync(original, link);
  }
}
