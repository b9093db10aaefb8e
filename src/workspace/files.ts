import { constants, type Stats, statSync } from "node:fs";
import { access, mkdir, open, readlink, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { errorCode, PhiError } from "../core/errors.ts";
import { fileProblem } from "../core/files.ts";

const WRITE_BITS = 0o222;
const PERMISSION_BITS = 0o7777;

export async function openFile(cwd: string, path: string): Promise<Blob> {
  const file = resolve(cwd, path);
  try {
    requireRegular(statSync(file));
    await access(file, constants.R_OK);
    return Bun.file(file);
  } catch (error) {
    throw new PhiError("file", `Cannot read ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

export async function writeFile(cwd: string, path: string, content: string | Uint8Array): Promise<void> {
  try {
    if (path.endsWith("/")) throw new Error("it names a folder");
    const file = await realTarget(resolve(cwd, path));
    const old = statSync(file, { throwIfNoEntry: false });
    if (old) {
      requireRegular(old);
      // A rename asks only the folder's permission.
      if (!(old.mode & WRITE_BITS)) throw new Error("it is read-only. If it should change, run chmod u+w on it first");
      await access(file, constants.W_OK);
    } else {
      await mkdir(dirname(file), { recursive: true });
    }
    await replace(file, content, old);
  } catch (error) {
    throw new PhiError("file", `Cannot write ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** Where an absolute path leads through all symlinks, even if that place does not exist yet. */
async function realTarget(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
  const folder = await realTarget(dirname(path));
  const link = await readlink(path).catch(() => undefined);
  if (link === undefined) return join(folder, basename(path));
  // Not `join`: a `..` that follows a symlink is for the system to resolve.
  return realTarget(isAbsolute(link) ? link : `${folder}/${link}`);
}

/** Other hard links keep the old content, so editing an installed package cannot damage a package manager's store. */
async function replace(file: string, content: string | Uint8Array, old: Stats | undefined): Promise<void> {
  const draft = join(dirname(file), `.phi-${Math.random().toString(36).slice(2)}.tmp`);
  await using handle = await open(draft, "wx", old ? 0o600 : 0o666);
  try {
    await handle.writeFile(content);
    if (old) {
      // Only root may give a file away; for others it becomes their own, as in an editor.
      await handle.chown(old.uid, old.gid).catch(() => {});
      await handle.chmod(old.mode & PERMISSION_BITS);
    }
    await handle.datasync();
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

function requireRegular(stats: Stats): void {
  if (stats.isDirectory()) throw new Error("it is a folder");
  if (!stats.isFile()) throw new Error("it is a pipe, socket or device, not a regular file");
}
