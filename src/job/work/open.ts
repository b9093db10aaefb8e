import { mkdtempSync, rmdirSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { copyTree, PrivateCopy } from "../../copy/private-copy.ts";
import { redirected, redirectEnv } from "../../copy/redirect.ts";
import { Checkout } from "../../git/checkout.ts";
import type { Safety, SafetyOptions } from "../../safety/index.ts";
import { givenWith } from "../../settings/setting.ts";
import { messageOf, orUndefined, UsageError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import { isWithin, realPath, statOf } from "../../util/paths.ts";
import { removeLargeTree, removeTree } from "../../util/remove.ts";
import { runSetup } from "../setup.ts";
import type { CopySetup, OpenedCopy, WorkingCopy } from "../working-copy.ts";
import { type Earlier, earlierIn, hasUnappliedWork } from "./carry-on.ts";
import { hideFiles } from "./hidden.ts";
import { JobWork } from "./job-work.ts";
import { workPlugin } from "./plugin.ts";
import { pruneStates } from "./prune.ts";
import { checkoutStates, SavedState } from "./saved-state.ts";

/** How commands reach the place where a job works. */
export interface CopyPlace {
  place: Partial<SafetyOptions> & { cwd: string };
  localize: (command: string) => string;
}

/** The session's own saved state, held for as long as the job is open. */
function openState({ environment: { env }, sessionId, resources }: CopySetup, root: string): SavedState {
  const lockIn = (parent: string): SavedState => {
    const state = new SavedState(join(parent, sessionId));
    if (!resources.use(state.lock())) throw new UsageError(`Another phi is using the state of session ${sessionId}.`);
    return state;
  };
  try {
    const state = lockIn(checkoutStates(env, root));
    orUndefined(() => pruneStates(env));
    return state;
  } catch (error) {
    if (error instanceof UsageError && /^Another/.test(error.message)) throw error;
    // With --no-session, a job needs no home that it can write to.
    const folder = mkdtempSync(join(tempRoot(env), "phi-state-"));
    resources.defer(() => void orUndefined(() => rmdirSync(folder)));
    return lockIn(folder);
  }
}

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
  return job.resources.use(new JobWork({ job, safety, source, state, isRequired: false, wantsPatch: false }));
}

/** What the job needs a repository for, if anything. */
function flagNeedingGit({ settings, isBase }: CopySetup): string | undefined {
  const needs = {
    "--tries": isBase,
    "--worktree": settings.worktree,
    "--hide": settings.hide.length,
    "--patch": settings.patch,
  };
  return Object.entries(needs).find(([, given]) => given)?.[0];
}

/** The work that the session has done so far, or that of the session which it is a fork of. */
async function earlierWork(
  { session, environment: { env } }: CopySetup,
  state: SavedState,
): Promise<Earlier | undefined> {
  const own = await earlierIn(state, env);
  const parent =
    session?.parentId && session.records.length === 0 && new SavedState(join(dirname(state.folder), session.parentId));
  if (own || !parent || !statOf(parent.folder)) return own;
  using lock = parent.lock();
  return lock && (await earlierIn(parent, env));
}

function placeIn(copy: PrivateCopy, { settings, environment, origin }: CopySetup): CopyPlace {
  const { source, pathRules, tree } = copy;
  const [{ root, namespace }, folder] = [copy.place, origin?.folder ?? source.prefix];
  const cwd = realPath(resolve(root, folder), namespace?.root);
  // A repository can hold a symlink to anywhere.
  if (!isWithin(cwd, root) || !statOf(tree.locate(relative(root, cwd)) + "/.")) {
    throw new UsageError(`${folder} is no folder of ${origin?.commit ?? source.root}.`);
  }
  if (namespace) return { place: { cwd, namespace, pathRules }, localize: (command) => command };
  const commands = givenWith("runsCommand", environment.table, settings).map(({ value }) => String(value));
  const env = redirectEnv(environment.env, source.root, root, commands);
  return { place: { cwd, env, pathRules }, localize: (command) => redirected(command, source.root, root) };
}

/** A try starts with the packages and caches that its base has, and shares no file with the others. */
async function copyOfTemp({
  role,
  resources,
  environment: { env },
  settings: { cwd },
  signal,
}: CopySetup): Promise<string | undefined> {
  if (!role) return undefined;
  const folder = realPath(mkdtempSync(join(tempRoot(env), "phi-")));
  resources.defer(() => removeLargeTree(folder));
  await copyTree(role.base.safety.workspace.tempDir(), folder, [], { cwd, env, signal });
  return folder;
}

/** Makes the job's copy if it needs one, runs its set-up, and notes its starting state. */
export async function openTrackedCopy(job: CopySetup): Promise<OpenedCopy> {
  const { settings, environment, signal, resources, origin, role } = job;
  const [base, flag] = [role?.base.copy, flagNeedingGit(job)];
  const source =
    base?.privateCopy?.source ??
    origin?.checkout ??
    (await findSource(job, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      if (flag) {
        throw new UsageError(`${flag} needs a git repository that phi can read. ${messageOf(error)}`, { cause: error });
      }
      return undefined;
    }));
  if (settings.hide.length > 0 && settings.mode === "full") {
    throw new UsageError("--hide cannot keep files from a model in --mode full, where no sandbox holds it.");
  }
  if (settings.hide.length > 0 && environment.person) {
    throw new UsageError("--hide is for a job, not for a conversation.");
  }
  const state = openState(job, source?.root ?? realPath(settings.cwd));
  const earlier = await earlierWork(job, state);
  const isUnapplied =
    earlier !== undefined && (await hasUnappliedWork(earlier, new Folder(state.draft()), environment.env));
  const isThrowaway =
    origin !== undefined || settings.worktree || (isUnapplied && !environment.person && settings.hide.length === 0);
  if (isUnapplied && !settings.worktree) {
    const next = environment.person ? "Apply its patch to go on with it here." : "This run goes on in a copy too.";
    environment.notice({ level: "warning", message: `The session's work so far was done in a copy. ${next}` });
  }

  const options = { signal, commit: origin?.commit, parent: origin?.parent };
  const needsCopy = isThrowaway || job.isBase || settings.hide.length > 0;
  const privateCopy = resources.use(
    await (base?.privateCopy?.fork(options) ?? (source && needsCopy ? PrivateCopy.open(source, options) : undefined)),
  );
  const where = privateCopy
    ? placeIn(privateCopy, job)
    : { place: { cwd: settings.cwd }, localize: (command: string) => command };
  let hidden = base?.hidden;
  if (privateCopy && !base && settings.hide.length > 0) {
    const folder = new Folder(join(state.folder, "hidden"));
    resources.defer(() => removeTree(folder.path));
    const patternBase = { cwd: settings.cwd, prefix: relative(privateCopy.place.root, where.place.cwd) };
    hidden = await hideFiles(privateCopy, settings.hide, patternBase, folder);
  }
  const tempDir = (await copyOfTemp(job)) ?? (settings.setup && (await runSetup(settings.setup, where, job)));
  const safety = job.safetyFor({ ...where.place, tempDir, commandQueue: role?.commandQueue });

  const wantsPatch = (privateCopy !== undefined || settings.patch !== undefined) && origin?.tracked !== false;
  const isRequired = wantsPatch || givenWith("needsChanges", environment.table, settings).length > 0;
  const work = resources.use(
    new JobWork({ job, safety, source, privateCopy, hidden, state, earlier, isRequired, wantsPatch, isThrowaway }),
  );
  const { agent } = workPlugin(job, safety, () => work);
  const copy: WorkingCopy = {
    ...{ cwd: where.place.cwd, localize: where.localize, privateCopy, hidden, work },
    agent: { hooks: [{ onStart: () => work.onStart() }, ...(agent?.hooks ?? [])] },
    // After the features have said what they need saved, unless one of them has asked for the start already.
    ready: async () =>
      void (isRequired || givenWith("runsCommand", environment.table, settings).length > 0
        ? await work.tracker(signal)
        : undefined),
    terms: () => termsOf(work.wantsPatch, privateCopy !== undefined),
    finish: (result) => work.finish(result),
  };
  return { copy, safety };
}

function termsOf(wantsPatch: boolean, inCopy: boolean): string[] {
  if (!wantsPatch) return [];
  const patch =
    "The user gets your changes as a patch, which lacks files that git ignores or that lie outside the project.";
  const copy =
    "This checkout is a throwaway copy. Of commits, only their changes and messages are kept, so none is needed.";
  return inCopy ? [patch, copy] : [patch];
}
