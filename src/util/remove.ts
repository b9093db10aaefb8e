import { chmodSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/** Removes a path and all beneath it, even folders that a command made read-only, as Go does with its modules. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    unlock(path);
    rmSync(path, { recursive: true, force: true });
  }
}

/** The same for a tree so large that other jobs should go on meanwhile. */
export async function removeLargeTree(path: string): Promise<void> {
  const { rm } = await import("node:fs/promises");
  return rm(path, { recursive: true, force: true }).catch(() => removeTree(path));
}

function unlock(path: string): void {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path)) unlock(join(path, name));
}
