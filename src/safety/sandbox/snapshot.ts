import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { PhiError } from "../../core/errors.ts";
import { formatBytes } from "../../core/text.ts";
import { statOf } from "../../workspace/paths.ts";
import { removeTree } from "../../workspace/remove.ts";

const MAX_ENTRIES = 20_000;
const MAX_BYTES = 256 * 1024 * 1024;
/** File times are coarse, so a file that changed this recently can change again and keep its time. */
const SETTLED_MS = 20;
const PERMISSIONS = 0o7777;

/** What was at a path; undefined for nothing. */
export type Snapshot =
  | { type: "file"; mode: number; bytes: Buffer; stamp?: string }
  | { type: "link"; target: string }
  | { type: "folder"; mode: number; entries: Map<string, Snapshot> }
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
export function takeSnapshot(root: string, before: Snapshot, skip: Skip): Snapshot {
  let [entryCount, byteCount] = [0, 0];
  const take = (path: string, old: Snapshot): Snapshot => {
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

function isUnchanged(path: string, stats: Stats | undefined, snapshot: Snapshot): boolean {
  if (!stats || !snapshot) return !stats && !snapshot;
  if (snapshot.type === "link") return stats.isSymbolicLink() && readlinkSync(path) === snapshot.target;
  if (snapshot.type === "folder") return stats.isDirectory();
  if (!stats.isFile() || (stats.mode & PERMISSIONS) !== snapshot.mode || stats.size !== snapshot.bytes.length) {
    return false;
  }
  return (
    (snapshot.stamp !== undefined && snapshot.stamp === stampOf(stats)) || readFileSync(path).equals(snapshot.bytes)
  );
}

/** Puts a path back as it was, never through a symlink, and returns the paths that had changed. */
export function restore(path: string, snapshot: Snapshot, skip: Skip): string[] {
  const stats = statOf(path);
  const unchanged = isUnchanged(path, stats, snapshot);
  if (!unchanged) replace(path, snapshot);
  if (snapshot?.type !== "folder") return unchanged ? [] : [path];

  if (!stats || !unchanged || (stats.mode & PERMISSIONS) !== snapshot.mode) chmodSync(path, snapshot.mode);
  const names = new Set([...snapshot.entries.keys(), ...entriesOf(path, skip)]);
  const changed = [...names].flatMap((name) => restore(join(path, name), snapshot.entries.get(name), skip));
  return unchanged ? changed : [path];
}

function replace(path: string, snapshot: Snapshot): void {
  if (snapshot?.type !== "file" || statOf(path)?.isDirectory()) removeTree(path);
  if (snapshot?.type === "link") symlinkSync(snapshot.target, path);
  if (snapshot?.type === "folder") mkdirSync(path);
  if (snapshot?.type !== "file") return;
  const draft = join(dirname(path), `.phi-${Math.random().toString(36).slice(2)}.tmp`);
  writeFileSync(draft, snapshot.bytes, { flag: "wx", mode: snapshot.mode });
  chmodSync(draft, snapshot.mode);
  renameSync(draft, path);
}
