import { appendFileSync, mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { Folder } from "../changes/folder.ts";
import { listGitFolder } from "../changes/history.ts";
import type { GitPlace } from "../changes/private-index.ts";
import { treeOf } from "../changes/tracked-files.ts";
import type { Checkout } from "../git/checkout.ts";
import { asRecords, gitOutput } from "../git/run.ts";
import { isWithin } from "../util/paths.ts";

/** What tells of commits, or of the files in them. */
const HISTORY =
  /^(?:refs|logs|reftable|modules|rr-cache|rebase-\w+|sequencer)\/|^(?:packed-refs|index|shallow|\w*HEAD|\w+MSG|sharedindex\..*)$/;
const IDENTITY = ["-c", "user.name=phi", "-c", "user.email=phi@localhost"];

function copyFiles({ commonDir, gitDir }: Checkout, target: Folder, wanted: (path: string) => boolean): string[] {
  const [common, own] = [new Folder(commonDir), relative(commonDir, gitDir)];
  const { files, objectFolders } = listGitFolder(common, own);
  const { shared = [], linked = [] } = Object.groupBy(files, (path) =>
    own && isWithin(path, own) ? "linked" : "shared",
  );
  // A link could bring in a file that the job may not read.
  const copy = (from: Folder, path: string): void => {
    if (wanted(path) && from.file(path)?.isFile()) target.copyFrom(from, path);
  };
  for (const path of shared) copy(common, path);
  for (const path of linked.map((each) => relative(own, each))) {
    if (!["commondir", "gitdir", "locked"].includes(path)) copy(new Folder(gitDir), path);
  }
  appendFileSync(target.locate("config"), "\n[core]\nbare = false\nworktree = ..\n");
  return objectFolders;
}

/**
 * Makes a git folder that reads the source's objects and has its own copy of all else, and returns the folders that it
 * reads. With `git worktree add`, jobs would share branches and one stash with each other and the user.
 */
export function borrowRepository(source: Checkout, tree: Folder): string[] {
  const target = new Folder(tree.prepare(".git"));
  const borrowed = new Set(["objects", ...copyFiles(source, target, () => true)]);
  const lent = (folder: string): string => (folder === "objects" ? source.objects : join(source.commonDir, folder));
  // Git LFS finds its own objects beside these.
  for (const folder of [...borrowed].filter((each) => !each.endsWith("lfs/objects"))) {
    target.write(`${folder}/info/alternates`, Buffer.from(`${lent(folder)}\n`));
    mkdirSync(target.locate(join(folder, "../refs")), { recursive: true });
  }
  return [...borrowed].map(lent);
}

/** Gives the tree a repository with the source's config and one commit, of these files. */
export async function replaceHistory(source: Checkout, place: GitPlace, paths: readonly string[]): Promise<void> {
  const target = new Folder(treeOf(place).prepare(".git"));
  copyFiles(source, target, (path) => !HISTORY.test(path));
  target.write("HEAD", Buffer.from("ref: refs/heads/main\n"));
  for (const folder of ["objects", "refs"]) mkdirSync(target.locate(folder));
  await gitIn(place, ["update-index", "--add", "--remove", "-z", "--stdin"], asRecords(paths));
  await gitIn(place, [...IDENTITY, "commit", "--quiet", "--allow-empty", "--message=Start"]);
}

/** Runs git on a copy's own repository. */
export function gitIn({ root, ...place }: GitPlace, args: readonly string[], input?: string): Promise<Uint8Array> {
  const env = { ...place.env, GIT_DIR: join(root, ".git"), GIT_WORK_TREE: root, GIT_INDEX_FILE: undefined };
  return gitOutput(args, { ...place, cwd: root, env, input });
}
