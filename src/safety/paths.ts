import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { MAX_SETTINGS_BYTES } from "../core/files.ts";
import type { Env } from "../core/types.ts";

const MAX_LINKS = 40;

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** The result of a look at the file system, or nothing if the file is missing or closed to us. */
export function ifPresent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Resolves symlinks in an absolute path, dangling ones too: where a file is, or where it would be made. */
export function realPath(path: string, links: number = 0): string {
  const real = ifPresent(() => realpathSync.native(path));
  if (real !== undefined) return real;
  const inRealFolder = join(realPath(dirname(path), links), basename(path));
  const isLink = ifPresent(() => lstatSync(inRealFolder, { throwIfNoEntry: false }))?.isSymbolicLink();
  if (!isLink || links >= MAX_LINKS) return inRealFolder;
  const target = readlinkSync(inRealFolder);
  // Not `resolve`, which would take a `..` back over a symlink that the system follows first.
  return realPath(isAbsolute(target) ? target : `${dirname(inRealFolder)}/${target}`, links + 1);
}

export function namesIn(folder: string): string[] {
  return ifPresent(() => readdirSync(folder)) ?? [];
}

/** The text of a small regular file; nothing for anything else, such as a pipe that would never end. */
export function smallText(path: string): string | undefined {
  const stats = ifPresent(() => statSync(path, { throwIfNoEntry: false }));
  return stats?.isFile() && stats.size <= MAX_SETTINGS_BYTES ? ifPresent(() => readFileSync(path, "utf8")) : undefined;
}

/** Finds a program that phi itself relies on. `npm run` and direnv put the checkout's own folders on `PATH`. */
export function findProgram(name: string, { cwd, env }: { cwd: string; env: Env }): string | undefined {
  const folders = (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isWithin(resolve(folder), cwd) && !folder.includes("/node_modules/"));
  return Bun.which(name, { PATH: [...folders, "/usr/bin", "/bin"].join(delimiter) }) ?? undefined;
}
