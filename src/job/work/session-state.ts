import { mkdirSync, mkdtempSync, rmdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import { statOf } from "../../util/paths.ts";
import type { CopySetup } from "../working-copy.ts";
import { type Earlier, earlierIn } from "./carry-on.ts";
import { pruneStates } from "./prune.ts";
import { checkoutStates, SavedState } from "./saved-state.ts";

/** With `--no-session`, a job needs no home that it can write to. */
function statesFor({ environment: { env }, resources }: CopySetup, root: string): string {
  try {
    mkdirSync(checkoutStates(env, root), { recursive: true, mode: 0o700 });
    orUndefined(() => pruneStates(env));
    return checkoutStates(env, root);
  } catch {
    const folder = mkdtempSync(join(tempRoot(env), "phi-state-"));
    resources.defer(() => void orUndefined(() => rmdirSync(folder)));
    return folder;
  }
}

/** The session's own saved state, held for as long as the job is open. */
export function openState(job: CopySetup, root: string): SavedState {
  const state = new SavedState(join(statesFor(job, root), job.sessionId));
  if (!job.resources.use(state.lock())) throw new UsageError(`Another phi is using the state of session ${state.id}.`);
  return state;
}

/** The work that the session has done so far, or that of the session which it is a fork of. */
export async function earlierWork(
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
