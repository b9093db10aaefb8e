import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fdatasync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { PhiError } from "../core/errors.ts";
import { fileProblem } from "../core/files.ts";
import { ifPresent, realPath } from "./paths.ts";

const WRITE_BITS = 0o222;
const PERMISSION_BITS = 0o7777;

export function openFile(cwd: string, path: string): Blob {
  const file = resolve(cwd, path);
  try {
    requireRegular(statSync(file));
    accessSync(file, constants.R_OK);
    return Bun.file(file);
  } catch (error) {
    throw new PhiError("file", `Cannot read ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** Every call that takes a path is synchronous: in the sandbox's helper, only the main thread is confined. */
export async function writeFile(cwd: string, path: string, content: string | Uint8Array): Promise<void> {
  try {
    if (path.endsWith("/")) throw new Error("it names a folder");
    const file = realPath(resolve(cwd, path));
    const old = statSync(file, { throwIfNoEntry: false });
    if (old) {
      requireRegular(old);
      // A rename asks only the folder's permission.
      if (!(old.mode & WRITE_BITS)) throw new Error("it is read-only. If it should change, run chmod u+w on it first");
      accessSync(file, constants.W_OK);
    } else {
      mkdirSync(dirname(file), { recursive: true });
    }
    await replace(file, content, old);
  } catch (error) {
    throw new PhiError("file", `Cannot write ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** Other hard links keep the old content, so editing an installed package cannot damage a package manager's store. */
async function replace(file: string, content: string | Uint8Array, old: Stats | undefined): Promise<void> {
  const draft = join(dirname(file), `.phi-${Math.random().toString(36).slice(2)}.tmp`);
  const fd = openSync(draft, "wx", old ? 0o600 : 0o666);
  try {
    writeFileSync(fd, content);
    if (old) {
      // Only root may give a file away; for others it becomes their own, as in an editor.
      ifPresent(() => fchownSync(fd, old.uid, old.gid));
      fchmodSync(fd, old.mode & PERMISSION_BITS);
    }
    await new Promise<void>((done, fail) => fdatasync(fd, (error) => (error ? fail(error) : done())));
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

function requireRegular(stats: Stats): void {
  if (stats.isDirectory()) throw new Error("it is a folder");
  if (!stats.isFile()) throw new Error("it is a pipe, socket or device, not a regular file");
}
