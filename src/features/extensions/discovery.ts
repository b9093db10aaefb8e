import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { errorCode, fileProblem, UsageError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import type { Env } from "../../util/types.ts";

const MANIFEST_NAMES = ["phi.yaml", "phi.yml"];
/** Extensions' models are named `extension/NAME`. */
export const MODEL_BACKEND = "extension";
/** Marks a folder that `phi plugin` installed. */
export const RECORD_FILE = ".phi-install.json";

/** Where the user's own extensions are installed. */
export function extensionsHome(env: Env): string {
  return join(phiHome(env), "extensions");
}

export function manifestIn(dir: string): string | undefined {
  return MANIFEST_NAMES.map((name) => join(dir, name)).find((path) => existsSync(path));
}

/** An update moves the old version here, and then the new one into its place. */
export function backupName(folder: string): string {
  return `.${folder}.old`;
}

/** The folder that this one is the backup of, if it is one. */
export function originalName(dir: string): string | undefined {
  const name = /^\.([^.].*)\.old$/.exec(basename(dir))?.[1];
  return name && existsSync(join(dir, RECORD_FILE)) ? name : undefined;
}

/** A broken link, or a folder that cannot be read, may be a guard. Reading this path then says what is wrong. */
function unreachableManifest(dir: string): string[] {
  try {
    return readdirSync(dir).flatMap((name) => (MANIFEST_NAMES.includes(name) ? join(dir, name) : []));
  } catch (error) {
    return errorCode(error) === "ENOTDIR" ? [] : [join(dir, "phi.yaml")];
  }
}

/** The manifests one level below a folder, by the names of their folders. */
export function manifestsBelow(root: string): string[] {
  if (!existsSync(root)) return [];
  try {
    const names = readdirSync(root).sort();
    // If an update was killed between its two moves, the backup is all there is.
    const stranded = (name: string): boolean => !names.includes(originalName(join(root, name)) ?? name);
    const folders = names.filter((name) => !name.startsWith(".") || stranded(name));
    return folders.flatMap((name) => manifestIn(join(root, name)) ?? unreachableManifest(join(root, name)));
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return [];
    throw new UsageError(`Cannot read ${root}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** The folders to load from. A later one wins a clash of names. `phiDir` is the project's `.phi`, if it is trusted. */
export function extensionRoots(env: Env, phiDir: string | undefined): string[] {
  if (env.PHI_EXTENSIONS?.trim().toLowerCase() === "off") return [];
  return [extensionsHome(env), ...(phiDir ? [join(phiDir, "extensions")] : [])];
}
