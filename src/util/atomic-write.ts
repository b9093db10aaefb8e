import {
  closeSync,
  fchmodSync,
  fchownSync,
  fdatasync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "./errors.ts";

const PERMISSION_BITS = 0o7777;

/** In pieces, for content that need not all be in memory. */
export type FileContent = string | Uint8Array | AsyncIterable<string>;

/** Those of the file that is written. With no `mode`, the umask decides. */
type Ownership = Partial<Pick<Stats, "mode" | "uid" | "gid">>;

/** Writes a temporary file beside `file`, which `commit` renames over it. Disposing removes one that was not committed. */
function openDraft(
  file: string,
  content: string | Uint8Array,
  { mode, uid, gid }: Ownership,
): Disposable & { fd: number; commit(): void } {
  using cleanUp = new DisposableStack();
  const draft = join(dirname(file), `.phi-${Math.random().toString(36).slice(2)}.tmp`);
  const fd = cleanUp.adopt(openSync(draft, "wx", mode === undefined ? 0o666 : 0o600), closeSync);
  cleanUp.defer(() => rmSync(draft, { force: true }));
  writeFileSync(fd, content);
  // Only root may give a file away; for others it becomes their own, as in an editor.
  if (uid !== undefined && gid !== undefined) orUndefined(() => fchownSync(fd, uid, gid));
  if (mode !== undefined) fchmodSync(fd, mode & PERMISSION_BITS);
  return Object.assign(cleanUp.move(), { fd, commit: () => renameSync(draft, file) });
}

/** All or nothing. Other hard links keep the old content, so an edit cannot damage a package manager's store. */
export function writeAtomically(file: string, content: string | Uint8Array, ownership: Ownership = {}): void {
  using draft = openDraft(file, content, ownership);
  draft.commit();
}

/** The same, with the content on disk before the rename, so that a power cut cannot leave an empty file. */
export async function writeDurably(file: string, content: FileContent, ownership: Ownership): Promise<void> {
  const whole = typeof content === "string" || content instanceof Uint8Array;
  using draft = openDraft(file, whole ? content : "", ownership);
  if (!whole) for await (const piece of content) writeFileSync(draft.fd, piece);
  await new Promise<void>((done, fail) => fdatasync(draft.fd, (error) => (error ? fail(error) : done())));
  draft.commit();
}
