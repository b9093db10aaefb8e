import { chmodSync, mkdirSync, readdirSync, readFileSync, readlinkSync, type Stats, symlinkSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../util/atomic-write.ts";
import { PhiError } from "../../util/errors.ts";
import { statOf } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import { formatBytes } from "../../util/text.ts";

const MAX_ENTRIES = 20_000;
const MAX_BYTES = 256 * 1024 * 1024;
/** File times are coarse, so a file that changed this recently can change again and keep its time. */
const SETTLED_MS = 20;
const PERMISSIONS = 0o7777;

/** What was at a path; undefined for nothing. */
export type Backup =
  | { type: "file"; mode: number; bytes: Buffer; stamp?: string }
  | { type: "link"; target: string }
  | { type: "folder"; mode: number; entries: Map<string, Backup> }
  | undefined;

/** Says which entries of a folder are left alone. */
export type Skip = (path: string) => boolean;

function stampOf({ ino, size, ctimeMs }: Stats): string | undefined {
  return Date.now() - ctimeMs > SETTLED_MS ? `${ino} ${size} ${ctimeMs}` : undefined;
}

function entriesOf(folder: string, skip: Skip): string[] {
  return readdirSync(folder).filter((name) => !skip(join(folder, name)));
}

/** Records a path, reading only the files that differ from `before`. */
export function backUp(root: string, before: Backup, skip: Skip): Backup {
  let [entryCount, byteCount] = [0, 0];
  const take = (path: string, old: Backup): Backup => {
    const stats = statOf(path);
    if (!stats) return undefined;
    if (++entryCount > MAX_ENTRIES || (byteCount += stats.size) > MAX_BYTES) {
      const limit = `${MAX_ENTRIES} files or ${formatBytes(MAX_BYTES)}`;
      throw new PhiError(
        "sandbox",
        `${root} holds over ${limit}, too much to restore after a command. Move some of it.`,
      );
    }
    const mode = stats.mode & PERMISSIONS;
    if (stats.isSymbolicLink()) return { type: "link", target: readlinkSync(path) };
    if (stats.isDirectory()) {
      const olds = old?.type === "folder" ? old.entries : undefined;
      const entries = new Map(entriesOf(path, skip).map((name) => [name, take(join(path, name), olds?.get(name))]));
      return { type: "folder", mode, entries };
    }
    if (!stats.isFile()) return undefined;
    const stamp = stampOf(stats);
    return old?.type === "file" && stamp && old.stamp === stamp
      ? old
      : { type: "file", mode, stamp, bytes: readFileSync(path) };
  };
  return take(root, before);
}

function isUnchanged(path: string, stats: Stats | undefined, backup: Backup): boolean {
  if (!stats || !backup) return !stats && !backup;
  if (backup.type === "link") return stats.isSymbolicLink() && readlinkSync(path) === backup.target;
  if (backup.type === "folder") return stats.isDirectory();
  if (!stats.isFile() || (stats.mode & PERMISSIONS) !== backup.mode || stats.size !== backup.bytes.length) {
    return false;
  }
  return (backup.stamp !== undefined && backup.stamp === stampOf(stats)) || readFileSync(path).equals(backup.bytes);
}

/**
 * Puts a path back as it was, never through a symlink, and returns the paths that had changed. `keep` is called before
 * anything is replaced.
 */
export function restore(path: string, backup: Backup, skip: Skip, keep?: (path: string) => void): string[] {
  const stats = statOf(path);
  const unchanged = isUnchanged(path, stats, backup);
  if (!unchanged && stats) keep?.(path);
  if (!unchanged) replace(path, backup);
  if (backup?.type !== "folder") return unchanged ? [] : [path];

  if (!stats || !unchanged || (stats.mode & PERMISSIONS) !== backup.mode) chmodSync(path, backup.mode);
  const names = new Set([...backup.entries.keys(), ...entriesOf(path, skip)]);
  const changed = [...names].flatMap((name) => restore(join(path, name), backup.entries.get(name), skip, keep));
  return unchanged ? changed : [path];
}

function replace(path: string, backup: Backup): void {
  if (backup?.type !== "file" || statOf(path)?.isDirectory()) removeTree(path);
  if (backup?.type === "link") symlinkSync(backup.target, path);
  if (backup?.type === "folder") mkdirSync(path);
  if (backup?.type === "file") writeAtomically(path, backup.bytes, backup);
}
