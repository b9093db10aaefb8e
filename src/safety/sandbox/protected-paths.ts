import { chmodSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { GIT_CONTROLS, readGitConfig, submoduleGitDirs } from "../../git/repository.ts";
import { fileProblem, PhiError } from "../../util/errors.ts";
import { isWithin, namesIn, realPath, statOf } from "../../util/paths.ts";
import {
  type FilesystemPolicy,
  isCredential,
  isWritable,
  PROJECT_FILES,
  ruleAt,
} from "../permissions/filesystem-policy.ts";
import { type Backup, backUp, restore, type Skip } from "./file-backup.ts";
import { isSample, sanitizeCheckout, sanitizeRepo } from "./sanitize.ts";

interface Baseline {
  backup: Backup;
  /** How many jobs protect the path, and how many of those have a command running. */
  users: number;
  holders: number;
}

/** Shared, so that of two jobs in one repository, neither takes what the other's command planted for the original. */
const baselines = new Map<string, Baseline>();

/** A git folder's controls, and those of its linked worktrees. */
function controlsOf(gitDir: string): string[] {
  const worktrees = namesIn(join(gitDir, "worktrees")).map((name) => join(gitDir, "worktrees", name));
  const checkout = readGitConfig(join(gitDir, "config")).findLast(({ key }) => key === "core.worktree");
  return [
    ...GIT_CONTROLS.map((name) => join(gitDir, name)),
    ...worktrees.flatMap((folder) => [join(folder, "commondir"), join(folder, "config.worktree")]),
    ...(checkout ? [join(realPath(join(gitDir, checkout.value)), ".git")] : []),
  ];
}

function allControlsOf(gitDir: string): string[] {
  return [gitDir, ...submoduleGitDirs(gitDir)].flatMap(controlsOf);
}

/** Keeps git's hooks and config and the project's own files as they were, where the sandbox cannot. */
export class ProtectedPaths {
  readonly #filesystem: FilesystemPolicy;
  readonly #ownGit: string;
  readonly #skip: Skip;
  readonly #paths = new Map<string, Baseline>();
  /** The folders on the way to those paths, outer ones first. None may turn into a link to somewhere else. */
  #folders: string[] = [];
  #hasOwnGit: boolean;
  #holding = false;

  /** `mounted` are folders that the sandbox itself keeps read-only. */
  constructor(filesystem: FilesystemPolicy, cwd: string, mounted: readonly string[]) {
    const { rules, repository } = filesystem;
    this.#filesystem = filesystem;
    this.#ownGit = join(cwd, ".git");
    this.#hasOwnGit = repository?.root === cwd;
    // Phi writes in its own home while commands run.
    this.#skip = (path) => isSample(path) || isCredential(ruleAt(rules, path));
    const paths = [
      ...rules.filter(({ access }) => access === "protected").map(({ path }) => path),
      ...PROJECT_FILES.map((name) => join(cwd, name)),
      ...(repository ? [join(repository.root, ".git")] : []),
      ...(repository?.gitDir ? allControlsOf(repository.gitDir) : []),
    ];
    this.#keep(paths.filter((path) => !mounted.includes(path)));
  }

  covers(path: string): boolean {
    return this.#paths.has(path);
  }

  /** Call before a command. If nothing was running, any change since the last one is the user's own. */
  hold(): void {
    if (this.#holding) return;
    if (!this.#hasOwnGit && statOf(this.#ownGit)) this.#adoptOwnGit();
    for (const [path, baseline] of this.#paths) if (baseline.holders === 0) this.#record(path, baseline);
    for (const baseline of this.#paths.values()) baseline.holders++;
    this.#holding = true;
  }

  /** Takes in a file that phi itself wrote, with approval. */
  accept(written: string): void {
    for (const [path, baseline] of this.#paths) if (isWithin(written, path)) this.#record(path, baseline);
  }

  /** Undoes what commands changed, and returns those paths. `keep` gets each before it is replaced. */
  restore(keep: (path: string) => void): string[] {
    if (!this.#holding) return [];
    const changed: string[] = [];
    const failures: string[] = [];
    const attempt = (path: string, mend: () => string[]): void => {
      try {
        changed.push(...withFolderUnlocked(path, mend));
      } catch (error) {
        failures.push(`${path} (${fileProblem(error)})`);
      }
    };
    const present = new Set<string>();
    for (const folder of this.#folders) {
      const stats = statOf(folder);
      if (stats?.isDirectory()) present.add(folder);
      else if (stats) attempt(folder, () => (unlinkSync(folder), [folder]));
    }
    for (const [path, { backup }] of this.#paths) {
      if (present.has(dirname(path))) attempt(path, () => restore(path, backup, this.#skip, keep));
    }
    if (!this.#hasOwnGit && statOf(this.#ownGit)) {
      attempt(this.#ownGit, () => sanitizeRepo(this.#ownGit, dirname(this.#ownGit)));
      this.release();
      this.hold();
    }
    const checkout = dirname(this.#ownGit);
    if (this.#hasOwnGit) attempt(join(checkout, "HEAD"), () => sanitizeCheckout(checkout));
    if (failures.length === 0) return changed;
    throw new PhiError("sandbox", `Cannot restore ${failures.join(", ")}. Check it before you run git or phi there.`);
  }

  /** Call once nothing is running. */
  release(): void {
    if (this.#holding) for (const baseline of this.#paths.values()) baseline.holders--;
    this.#holding = false;
  }

  dispose(): void {
    this.release();
    for (const [path, baseline] of this.#paths) if (--baseline.users === 0) baselines.delete(path);
    this.#paths.clear();
  }

  #record(path: string, baseline: Baseline): void {
    const backup = backUp(path, baseline.backup, this.#skip);
    // A folder that a command moved away may come back.
    if (backup || !baseline.backup || statOf(dirname(path))) baseline.backup = backup;
  }

  #adoptOwnGit(): void {
    this.#hasOwnGit = true;
    this.#keep([this.#ownGit, ...(statOf(this.#ownGit)?.isDirectory() ? allControlsOf(this.#ownGit) : [])]);
  }

  #keep(paths: readonly string[]): void {
    const folders = new Set(this.#folders);
    const rules = this.#filesystem.rules.filter(({ access }) => access !== "protected");
    const isAtRisk = (path: string): boolean => isWritable(ruleAt(rules, path));
    for (const path of paths) {
      // A `.git` that is a folder changes with each commit; one that is a file or a link says where that folder is.
      const isGitFolder = path.endsWith("/.git") && statOf(path)?.isDirectory();
      if (this.#paths.has(path) || isGitFolder || !isAtRisk(path) || !isAtRisk(dirname(path))) continue;
      const baseline = baselines.getOrInsert(path, { backup: undefined, users: 0, holders: 0 });
      baseline.users++;
      this.#paths.set(path, baseline);
      for (let folder = dirname(path); isAtRisk(folder) && !folders.has(folder); folder = dirname(folder)) {
        const stats = statOf(folder);
        if (stats && !stats.isDirectory()) break;
        folders.add(folder);
      }
    }
    this.#folders = [...folders].sort((a, b) => a.length - b.length);
  }
}

/** A command may have taken away the permission to write in the folder. */
function withFolderUnlocked(path: string, mend: () => string[]): string[] {
  try {
    return mend();
  } catch {
    chmodSync(dirname(path), (statOf(dirname(path))?.mode ?? 0) | 0o700);
    return mend();
  }
}
