import { join } from "node:path";
import { statOf } from "../util/paths.ts";
import type { Folder } from "./folder.ts";

/** The name of Git LFS's filter. Phi knows its format, and so never has to run it. */
export const LFS = "lfs";

const VERSION_LINE = "version https://git-lfs.github.com/spec/v1\n";
const MAX_POINTER_BYTES = 1024;

export function isLfsPointer(content: Buffer): boolean {
  return content.length <= MAX_POINTER_BYTES && content.toString().startsWith(VERSION_LINE);
}

/** The id of the object that a file points to, if it is a pointer. */
function objectIdIn(folder: Folder, path: string): string | undefined {
  const text = (folder.file(path)?.size ?? 0) <= MAX_POINTER_BYTES ? folder.read(path)?.toString() : undefined;
  return text?.startsWith(VERSION_LINE) ? /^oid sha256:([\da-f]{64})$/m.exec(text)?.[1] : undefined;
}

/** What git stores for a file. */
export async function lfsPointer(folder: Folder, path: string): Promise<Uint8Array> {
  const { size } = folder.file(path)!;
  if (size === 0 || objectIdIn(folder, path)) return folder.read(path)!;
  return Buffer.from(`${VERSION_LINE}oid sha256:${await folder.sha256(path)}\nsize ${size}\n`);
}

/** The file that holds a pointer's content, in the first of the stores that has it. */
export function lfsObject(folder: Folder, path: string, stores: readonly string[]): string | undefined {
  const oid = objectIdIn(folder, path);
  const files = oid ? stores.map((store) => join(store, oid.slice(0, 2), oid.slice(2, 4), oid)) : [];
  return files.find((file) => statOf(file)?.isFile());
}
