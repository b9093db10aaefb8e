import { mkdirSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { orUndefined } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { namesIn, statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import type { Env } from "../../util/types.ts";
import { POOL_SOURCE, POOLS, SavedState, statesFolder } from "./saved-state.ts";

const DAY_MS = 24 * 60 * 60_000;
const KEPT_DAYS = 14;
const MARKER = ".pruned";

/** Where a copy's work goes when no `--patch` says otherwise. */
export function sparePatchPath(env: Env, sessionId: string): string {
  return join(phiHome(env), "patches", `${sessionId}.patch`);
}

/** Returns whether the state may hold work that is nowhere else. */
function pruneState(state: SavedState, env: Env): boolean {
  const [record, patch] = [state.read(), state.patch];
  const lacksPatch = record?.inCopy && record.paths.length > 0 && !statOf(patch);
  if (state.readRunning() || record?.removed.length || lacksPatch) return true;
  if (Date.now() - state.touchedAt < KEPT_DAYS * DAY_MS) return false;
  if (record?.inCopy && record.paths.length > 0) {
    const file = sparePatchPath(env, state.id);
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    renameSync(patch, file);
  }
  removeTree(state.folder);
  return false;
}

/** Drops the objects that the repository itself has dropped, as when git packs them. */
function trimPool(pool: string): void {
  const [objects, gitDir] = [new Folder(pool), orUndefined(() => readlinkSync(join(pool, POOL_SOURCE)))];
  for (const path of gitDir ? objects.files() : []) {
    if (path !== POOL_SOURCE && !statOf(join(gitDir!, path))) objects.remove(path);
  }
}

/**
 * Once a day, removes the states that are two weeks old. One that holds removed work or a killed run's stays, and a
 * copy's work stays as a patch.
 */
export function pruneStates(env: Env): void {
  const marker = join(statesFolder(env), MARKER);
  const lastTime = statOf(marker)?.mtimeMs;
  if (Date.now() - (lastTime ?? 0) < DAY_MS) return;
  writeFileSync(marker, "");
  for (const name of lastTime ? namesIn(statesFolder(env)).filter((each) => each !== MARKER) : []) {
    const parent = join(statesFolder(env), name);
    const needsObjects = SavedState.allIn(parent).filter((state) => pruneState(state, env)).length > 0;
    if (SavedState.allIn(parent).length === 0) removeTree(parent);
    else if (!needsObjects) for (const pool of namesIn(join(parent, POOLS))) trimPool(join(parent, POOLS, pool));
  }
}
