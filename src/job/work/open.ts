import { Folder } from "../../changes/folder.ts";
import { Checkout } from "../../git/checkout.ts";
import type { Safety } from "../../safety/index.ts";
import { hasTrait } from "../../settings/setting.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { realPath } from "../../util/paths.ts";
import { runSetup } from "../setup.ts";
import type { CopySetup, OpenedCopy, WorkingCopy } from "../working-copy.ts";
import { type Earlier, hasUnappliedWork } from "./carry-on.ts";
import { copyOfTemp, type CopyPlace, openCopy } from "./copy-place.ts";
import { JobWork } from "./job-work.ts";
import { workPlugin } from "./plugin.ts";
import type { SavedState } from "./saved-state.ts";
import { earlierWork, openState } from "./session-state.ts";

const PATCH_TERMS =
  "The user gets your changes as a patch, which lacks files that git ignores or that lie outside the project.";
const COPY_TERMS =
  "This checkout is a throwaway copy. Of commits, only their changes and messages are kept, so none is needed.";

function findSource(
  { settings: { cwd, addDirs }, environment: { env } }: CopySetup,
  signal?: AbortSignal,
): Promise<Checkout> {
  return Checkout.find({ cwd, env, addDirs, signal });
}

/** For a job in a repository that has no use for its changes but `phi undo`. */
export async function workInPlace(job: CopySetup, safety: Safety): Promise<JobWork> {
  const source = await findSource(job).catch(() => undefined);
  const state = openState(job, source?.root ?? realPath(job.settings.cwd));
  return job.resources.use(new JobWork({ job, safety, source, state }));
}

/** Nothing outside a repository, unless a flag needs one. */
async function sourceOf(job: CopySetup): Promise<Checkout | undefined> {
  const { settings, signal, role, origin, isBase } = job;
  const needs = {
    "--tries": isBase,
    "--worktree": settings.worktree,
    "--hide": settings.hide.length,
    "--patch": settings.patch,
  };
  const flag = Object.entries(needs).find(([, given]) => given)?.[0];
  try {
    return role?.base.copy.privateCopy?.source ?? origin?.checkout ?? (await findSource(job, signal));
  } catch (error) {
    signal.throwIfAborted();
    if (!flag) return undefined;
    throw new UsageError(`${flag} needs a git repository that phi can read. ${messageOf(error)}`, { cause: error });
  }
}

/** Whether the work is to stay out of the checkout: because that was asked for, or the session's earlier work has. */
async function staysInCopy(job: CopySetup, state: SavedState, earlier: Earlier | undefined): Promise<boolean> {
  const { settings, environment } = job;
  if (job.origin || settings.worktree) return true;
  if (!earlier || settings.hide.length > 0) return false;
  if (!(await hasUnappliedWork(earlier, new Folder(state.draft()), environment.env))) return false;
  const next = environment.person ? "Apply its patch to go on with it here." : "This run goes on in a copy too.";
  environment.notice({ level: "warning", message: `The session's work so far was done in a copy. ${next}` });
  return !environment.person;
}

/** Makes the job's copy if it needs one, runs its set-up, and notes its starting state. */
export async function openTrackedCopy(job: CopySetup): Promise<OpenedCopy> {
  const { settings, environment, signal, resources, origin, role } = job;
  const source = await sourceOf(job);
  const state = openState(job, source?.root ?? realPath(settings.cwd));
  const earlier = await earlierWork(job, state);
  const isThrowaway = await staysInCopy(job, state, earlier);
  const needsCopy = isThrowaway || job.isBase || role !== undefined || settings.hide.length > 0;
  const where = source && needsCopy ? await openCopy(job, source, state) : { place: { cwd: settings.cwd } };
  const { place, privateCopy, hidden, localize }: CopyPlace = where;
  const tempDir = (await copyOfTemp(job)) ?? (settings.setup && (await runSetup(settings.setup, where, job)));
  const safety = job.safetyFor({ ...place, tempDir, commandQueue: role?.commandQueue });

  const wantsPatch = (privateCopy !== undefined || settings.patch !== undefined) && origin?.tracked !== false;
  const isRequired = wantsPatch || hasTrait("needsChanges", environment.table, settings);
  const isReported = isRequired || hasTrait("runsCommand", environment.table, settings);
  const needs = { isRequired, isReported, wantsPatch, isThrowaway };
  const work = resources.use(new JobWork({ job, safety, source, privateCopy, hidden, state, earlier, ...needs }));
  const { agent } = workPlugin(job, safety, () => work);
  const copy: WorkingCopy = {
    ...{ cwd: place.cwd, localize, privateCopy, hidden, work },
    agent: { hooks: [{ onStart: () => work.onStart() }, ...(agent?.hooks ?? [])] },
    // Not before now, since the features say which files they need saved.
    ready: async () => void (isReported && (await work.tracker(signal))),
    terms: () => (wantsPatch ? [PATCH_TERMS, ...(privateCopy ? [COPY_TERMS] : [])] : []),
    finish: (result) => work.finish(result),
  };
  return { copy, safety };
}
