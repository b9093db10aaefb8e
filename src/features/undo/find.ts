import { dirname, join } from "node:path";
import { checkSessionId } from "../../core/session-id.ts";
import { checkoutStates, SavedState, statesFolder } from "../../job/work/saved-state.ts";
import { namesIn, realPath, statOf } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";

/** Whether a run in place has left something to take back. */
function isUndoable(state: SavedState): boolean {
  const [running, record] = [state.readRunning(), state.read()];
  if ((running ?? record)?.isPartial) return false;
  return running ? !running.copy : record !== undefined && !record.inCopy && !record.isUndone;
}

/** The newest run in the checkout that holds `cwd`. That is found by its path, since the run may have removed `.git`. */
export function latestState(cwd: string, env: Env): SavedState | undefined {
  const folder = realPath(cwd);
  const state = SavedState.allIn(checkoutStates(env, folder)).find(isUndoable);
  return state ?? (folder === "/" || statOf(join(folder, ".git")) ? undefined : latestState(dirname(folder), env));
}

export function stateOf(sessionId: string, env: Env): SavedState | undefined {
  const folders = namesIn(statesFolder(env)).map((name) => join(statesFolder(env), name, checkSessionId(sessionId)));
  return folders
    .filter(statOf)
    .map((folder) => new SavedState(folder))
    .sort((a, b) => b.touchedAt - a.touchedAt)[0];
}
