import type { PrivateCopy } from "../copy/private-copy.ts";
import type { Checkout } from "../git/checkout.ts";
import { findRepository } from "../git/repository.ts";
import type { Safety, SafetyOptions } from "../safety/index.ts";
import { hasTrait, type Trait } from "../settings/setting.ts";
import type { JobContext, JobPlugin } from "./feature.ts";
import type { JobOptions } from "./job.ts";
import type { HiddenFiles } from "./work/hidden.ts";
import type { JobWork } from "./work/job-work.ts";
import { workPlugin } from "./work/plugin.ts";

/** A checkout and commit to work on in place of the settings' own directory, as a task of a batch names them. */
export interface CopyOrigin {
  checkout: Checkout;
  /** Absent for the files as they are now. */
  commit?: string;
  /** The working directory, from the checkout's root. */
  folder: string;
  /** The folder to make the copy in. */
  parent: string;
  /** Whether the job may change files, and so has a patch. */
  tracked: boolean;
}

/** Where a job works, and what it has changed there. */
export interface WorkingCopy extends JobPlugin {
  /** `settings.cwd`, or the same place in a private copy. */
  cwd: string;
  privateCopy?: PrivateCopy;
  hidden?: HiddenFiles;
  /** Points a command of the user's at the copy, if that has another path than the checkout. */
  localize?: (command: string) => string;
  /** Absent where no setting needs the job's changes. */
  work?: JobWork;
}

export interface CopySetup extends JobOptions, Pick<JobContext, "settings" | "environment" | "resources" | "session"> {
  signal: AbortSignal;
  sessionId: string;
  /** The job's rules and secrets, in another place or with other settings. Its commands end with the job. */
  safetyFor(options: Partial<SafetyOptions>): Safety;
}

export interface OpenedCopy {
  copy: WorkingCopy;
  safety: Safety;
}

/** A plain job works in place, and loads the code that saves its starting state only when it is about to change that. */
export async function openWorkingCopy(job: CopySetup): Promise<OpenedCopy> {
  const { settings, environment, origin, role, isBase, session } = job;
  const has = (trait: Trait): boolean => hasTrait(trait, environment.table, settings);
  const inRepository = findRepository(settings.cwd) !== undefined;
  const isResumed = inRepository && (session?.messages.length ?? 0) > 0;
  if (origin || role || isBase || isResumed || has("runsCommand") || has("needsChanges") || has("showsChanges")) {
    return (await import("./work/open.ts")).openTrackedCopy(job);
  }
  const safety = job.safetyFor({});
  // The job's own stack is closed to additions once the job is open.
  const resources = job.resources.use(new AsyncDisposableStack());
  const open = async (): Promise<JobWork> =>
    (await import("./work/open.ts")).workInPlace({ ...job, resources }, safety);
  return { safety, copy: { cwd: settings.cwd, ...(inRepository && workPlugin(job, safety, open)) } };
}
