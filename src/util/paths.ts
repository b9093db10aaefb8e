import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { errorCode, orUndefined, PhiError } from "./errors.ts";
import { MAX_SETTINGS_BYTES } from "./files.ts";
import { inRepository } from "./folders.ts";
import { oneLine } from "./text.ts";
import type { Env } from "./types.ts";

const MAX_LINKS = 40;
const MAX_LISTED = 8;

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** Of a symlink itself, not of its target. */
export function statOf(path: string): Stats | undefined {
  return orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));
}

/**
 * Resolves symlinks in an absolute path, dangling ones too: where a file is, or where it would be made. With `root`, both
 * the path and the answer are as they look to a process for which that folder is `/`.
 */
export function realPath(path: string, root: string = "", links: number = 0): string {
  try {
    if (!root || path === "/") return realpathSync.native(path);
  } catch (error) {
    // The system can follow links to a place whose name is too long to give, so no guess at it would be safe.
    if (errorCode(error) === "ENAMETOOLONG") throw new PhiError("file", `The path ${oneLine(path, 80)} is too long.`);
  }
  const inRealFolder = join(realPath(dirname(path), root, links), basename(path));
  if (!statOf(root + inRealFolder)?.isSymbolicLink()) return inRealFolder;
  // The system would follow the next link from its own root.
  if (links >= MAX_LINKS && root) throw new PhiError("file", `The path ${oneLine(path, 80)} has too many links.`);
  if (links >= MAX_LINKS) return inRealFolder;
  const target = readlinkSync(root + inRealFolder);
  // Not `resolve`, which would take a `..` back over a symlink that the system follows first.
  return realPath(isAbsolute(target) ? target : `${dirname(inRealFolder)}/${target}`, root, links + 1);
}

/** The first few, for a message. */
export function listPaths(paths: readonly string[], most: number = MAX_LISTED): string {
  return paths.slice(0, most).join(", ") + (paths.length > most ? ` and ${paths.length - most} more` : "");
}

export function namesIn(folder: string): string[] {
  return orUndefined(() => readdirSync(folder)) ?? [];
}

/** The text of a small regular file; nothing for anything else, such as a pipe that would never end. */
export function smallText(path: string): string | undefined {
  const stats = orUndefined(() => statSync(path, { throwIfNoEntry: false }));
  return stats?.isFile() && stats.size <= MAX_SETTINGS_BYTES
    ? orUndefined(() => readFileSync(path, "utf8"))
    : undefined;
}

/**
 * Finds a program that phi itself relies on, outside the workspace and any checkout: `npm run` and direnv put a
 * checkout's own folders on `PATH`.
 */
export function findProgram(
  name: string,
  { cwd, env, addDirs = [] }: { cwd: string; env: Env; addDirs?: readonly string[] },
): string | undefined {
  const workspace = [cwd, ...addDirs].map((folder) => realPath(resolve(cwd, folder)));
  const suspect = (path: string): boolean =>
    inRepository(realPath(path)) || workspace.some((folder) => isWithin(realPath(path), folder));
  for (const folder of (env.PATH ?? "").split(delimiter)) {
    const program = isAbsolute(folder) && !folder.includes("/node_modules/") && Bun.which(name, { PATH: folder });
    if (program && !isWithin(resolve(folder), cwd) && !suspect(folder) && !suspect(program)) return program;
  }
  return Bun.which(name, { PATH: `/usr/bin${delimiter}/bin` }) ?? undefined;
}
