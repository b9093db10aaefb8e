import { accessSync, constants, mkdirSync, type Stats, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type FileContent, writeDurably } from "../util/atomic-write.ts";
import { fileProblem, PhiError } from "../util/errors.ts";
import { realPath } from "../util/paths.ts";

const WRITE_BITS = 0o222;

/** `root` is a mount namespace's. */
export function openFile(cwd: string, path: string, root: string = ""): Blob {
  try {
    const file = root + realPath(resolve(cwd, path), root);
    requireRegular(statSync(file));
    accessSync(file, constants.R_OK);
    return Bun.file(file);
  } catch (error) {
    throw new PhiError("file", `Cannot read ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** Every call that takes a path is synchronous: in the sandbox's helper, only the main thread is confined. */
export async function writeFile(
  cwd: string,
  path: string,
  content: FileContent,
  { newMode, root = "" }: { newMode?: number; root?: string } = {},
): Promise<void> {
  try {
    if (path.endsWith("/")) throw new Error("it names a folder");
    const file = root + realPath(resolve(cwd, path), root);
    const old = statSync(file, { throwIfNoEntry: false });
    if (old) {
      requireRegular(old);
      // A rename asks only the folder's permission.
      if (!(old.mode & WRITE_BITS)) throw new Error("it is read-only. If it should change, run chmod u+w on it first");
      accessSync(file, constants.W_OK);
    } else {
      mkdirSync(dirname(file), { recursive: true });
    }
    await writeDurably(file, content, old ?? { mode: newMode });
  } catch (error) {
    throw new PhiError("file", `Cannot write ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

function requireRegular(stats: Stats): void {
  if (stats.isDirectory()) throw new Error("it is a folder");
  if (!stats.isFile()) throw new Error("it is a pipe, socket or device, not a regular file");
}
