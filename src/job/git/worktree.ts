import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import pLimit from "p-limit";
import { UsageError } from "../../core/errors.ts";
import { Checkout } from "./checkout.ts";
import { Snapshots } from "./snapshots.ts";

const DEPENDENCY_FOLDERS = new Set(["node_modules", ".venv", "venv", "vendor", "bower_components", "Pods", "deps"]);
/** Tools write to these, and the originals are outside the sandbox. */
const NOT_LINKED = new Set([".git", ".cache", ".vite", ".vite-temp", ".tmp"]);

/** git reads all of a repository's worktrees when it adds one, and fails on another that is half made or half gone. */
const oneAtATime = pLimit(1);

export interface Worktree {
  checkout: Checkout;
  remove(): Promise<void>;
}

/** A worktree with the files as they are now, uncommitted changes included, and the installed dependencies linked in. */
export async function createWorktree(source: Checkout, signal: AbortSignal): Promise<Worktree> {
  await source.text(["rev-parse", "--verify", "HEAD"]).catch((error: unknown) => {
    throw new UsageError("A worktree needs a repository with at least one commit.", { cause: error });
  });
  using snapshots = new Snapshots(source);
  const [tree, borrowed] = await Promise.all([snapshots.take(signal), borrowedFolders(source)]);

  await using undo = new AsyncDisposableStack();
  const root = realpathSync(mkdtempSync(join(source.env.TMPDIR || tmpdir(), "phi-worktree-")));
  undo.defer(() => rm(root, { recursive: true, force: true }));
  await oneAtATime(() => source.text(["worktree", "add", "--detach", "--no-checkout", root, "HEAD"]));
  const env = { ...source.env, GIT_DIR: undefined, GIT_WORK_TREE: undefined };
  const checkout = await Checkout.find({ cwd: root, env });
  undo.defer(() => oneAtATime(() => rm(checkout.gitDir, { recursive: true, force: true })));

  await checkout.text(["read-tree", "-u", "--reset", tree], { env: snapshots.objectsEnv, signal });
  // Back to HEAD, so that `git diff` there shows what it shows here.
  await checkout.text(["read-tree", "--reset", "HEAD"], { env: snapshots.objectsEnv, signal });
  for (const folder of borrowed) linkEntries(join(source.root, folder), join(root, folder));

  const made = undo.move();
  return { checkout, remove: () => made.disposeAsync() };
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
