import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { Checkout } from "../git/checkout.ts";
import { Snapshots } from "../git/snapshots.ts";
import { createWorktree } from "../git/worktree.ts";
import type { Safety, SafetyOptions } from "../safety/index.ts";
import { workingDirectory } from "../settings/load.ts";
import { messageOf, PhiError, UsageError } from "../util/errors.ts";
import { phiHome } from "../util/folders.ts";
import { isWithin } from "../util/paths.ts";
import { plural } from "../util/text.ts";
import { writeFile } from "../workspace/files.ts";
import type { JobContext, JobPlugin } from "./feature.ts";
import { filesDownstream } from "./pipeline-logs.ts";
import type { JobResult } from "./result.ts";
import { runSetup } from "./setup.ts";

/** A checkout and commit to work on in place of the settings' own directory, as a task of a batch names them. */
export interface CopyOrigin {
  checkout: Checkout;
  /** Absent for the files as they are now. */
  commit?: string;
  /** The working directory, from the checkout's root. */
  folder: string;
  /** Where the copy is made. `keep` moves one out that must outlast it, and returns its new path. */
  scratch: { folder(): string; keep(path: string): string };
  /** Whether the job may change files, and so has a patch. */
  tracked: boolean;
}

/** Where a job works, and what it has changed there. */
export interface WorkingCopy extends JobPlugin {
  /** `settings.cwd`, or the same place in a private copy. */
  cwd: string;
  /** The set-up's temporary folder, which holds the packages that it fetched. */
  tempDir?: string;
  /** The paths that differ from the start, from the repository's root. Absent where they are not tracked. */
  changed?(): Promise<string[]>;
  /** Set at the end of a run, if a patch was wanted. */
  patch?: Uint8Array;
}

export interface CopySetup extends Pick<JobContext, "settings" | "environment" | "signal" | "resources"> {
  origin?: CopyOrigin;
  /** The job's rules and secrets, in another place or with other settings. */
  safetyFor(options: Partial<SafetyOptions>): Safety;
}

export async function openWorkingCopy(job: CopySetup): Promise<WorkingCopy> {
  const { settings, environment, signal, resources, origin } = job;
  const needsGit = origin !== undefined || settings.worktree || settings.patch !== undefined;
  const unlessOptional = (error: unknown): undefined => {
    signal.throwIfAborted();
    if (!needsGit) return undefined;
    const flag = settings.patch === undefined || settings.worktree ? "--worktree" : "--patch";
    throw new UsageError(`${flag} needs a git repository that phi can read. ${messageOf(error)}`, { cause: error });
  };

  const place = { cwd: settings.cwd, env: environment.env, addDirs: settings.addDirs, signal };
  const source = origin?.checkout ?? (await Checkout.find(place).catch(unlessOptional));
  let unsavedWork = false;
  const worktree = source && (origin || settings.worktree) && (await openWorktree(source, job, () => unsavedWork));
  const { checkout, cwd } = worktree || { checkout: source, cwd: settings.cwd };
  const tempDir = settings.setup && (await runSetup(settings.setup, { cwd }, job));
  if (!checkout || origin?.tracked === false) return { cwd, tempDir };

  const { logFiles = [] } = environment;
  const notWork = (): string[] => [phiHome(environment.env), ...logFiles, ...filesDownstream(logFiles)];
  const snapshots = resources.use(new Snapshots(checkout, notWork));
  const start = await snapshots.take(signal).catch(unlessOptional);
  if (!start) return { cwd, tempDir };

  const finish = async ({ sessionId }: JobResult): Promise<Partial<JobResult>> => {
    const end = await snapshots.take();
    const { paths, touchesRepositories } = await snapshots.compare(start, end);
    const rescued = worktree && !origin && paths.length > 0;
    const file =
      settings.patch ?? (rescued ? join(phiHome(environment.env), "patches", `${sessionId}.patch`) : undefined);
    if (file || origin) copy.patch = await snapshots.patch(start, end);
    if (file && copy.patch) {
      await writeFile("/", file, copy.patch);
      environment.notice({ level: "info", message: `Wrote a patch of ${plural(paths.length, "file")} to ${file}` });
    }
    if (copy.patch && touchesRepositories) {
      throw new PhiError("patch", "The run changed a git repository inside the project, which a patch cannot hold.");
    }
    unsavedWork = false;
    return { changed: paths, patch: file };
  };
  const copy: WorkingCopy = {
    cwd,
    tempDir,
    changed: async () => (await snapshots.compare(start, await snapshots.take())).paths,
    agent: { hooks: [{ onStart: () => void (unsavedWork = true) }] },
    finish: (result) => (needsGit ? finish(result) : finish(result).catch(() => undefined)),
  };
  return copy;
}

/** It is removed with the job, unless it then holds work that is in no patch. */
async function openWorktree(
  source: Checkout,
  { environment, signal, resources, origin }: CopySetup,
  hasUnsavedWork: () => boolean,
): Promise<{ checkout: Checkout; cwd: string }> {
  const { commit, folder = source.prefix, scratch } = origin ?? {};
  const worktree = await createWorktree(source, { signal, commit, parent: scratch?.folder() });
  const { root } = worktree.checkout;
  resources.defer(async () => {
    if (!hasUnsavedWork()) return worktree.remove();
    const message = `Kept the worktree, as it holds work that is in no patch: ${scratch?.keep(root) ?? root}`;
    environment.notice({ level: "warning", message });
  });
  const wanted = resolve(root, folder);
  if (!commit) mkdirSync(wanted, { recursive: true });
  const cwd = existsSync(wanted) ? workingDirectory(wanted) : undefined;
  // A repository can hold a symlink to anywhere.
  if (!cwd || !isWithin(cwd, root)) throw new UsageError(`${folder} is no folder of ${commit}.`);
  return { checkout: worktree.checkout, cwd };
}
