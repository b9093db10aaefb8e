import { basename } from "node:path";
import { type Folder, parentsOf } from "./folder.ts";

/** Merely running tests changes these, and nothing in them is anybody's work. */
const CACHES = new Set(["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".git"]);
const BUILD_OUTPUT =
  /(?:^|\/)(?:node_modules|dist|build|out|target|coverage|bin|obj|tmp|\.(?:cache|next|nuxt|turbo|gradle|tox|venv)|[^/]*\.egg-info)\/|\.(?:o|pyc|class|log|tsbuildinfo)$/;
/** A folder with more entries is taken for installed packages or build output. */
const MAX_FOLDER_ENTRIES = 500;
const MAX_FILES = 2000;
const MAX_VISITED = 10_000;

export interface IgnoredFiles {
  files: string[];
  /** The folders whose files are not listed. */
  unlisted: string[];
}

export function isCache(path: string): boolean {
  return path.split("/").some((name) => CACHES.has(name));
}

/** Whether a folder is one that a package manager fills. */
export function holdsPackages(tree: Folder, folder: string): boolean {
  return basename(folder) === "node_modules" || tree.file(`${folder}/pyvenv.cfg`) !== undefined;
}

/** Whether an ignored file has a name that tools give to what they can make again. */
export function isBuildOutput(path: string): boolean {
  return BUILD_OUTPUT.test(path) || isCache(path);
}

/** The files, such as `.env`, among the ignored paths that git lists, in a time that does not grow with `node_modules`. */
export function listIgnored(tree: Folder, listed: readonly string[]): IgnoredFiles {
  const folders = new Set(listed.flatMap((path) => (path.endsWith("/") ? path.slice(0, -1) : [])));
  // Git lists a folder that holds only ignored files, and those files too.
  const outermost = (path: string): boolean => !parentsOf(path).some((parent) => folders.has(parent));
  const found: IgnoredFiles = { files: listed.filter((path) => !path.endsWith("/") && outermost(path)), unlisted: [] };
  let visited = 0;
  for (const folder of [...folders].filter(outermost)) {
    const hasRoom = found.files.length < MAX_FILES && visited < MAX_VISITED;
    const entries = hasRoom ? [...tree.walk(folder, (path) => !isCache(path)).take(MAX_FOLDER_ENTRIES + 1)] : [];
    visited += entries.length;
    const isWhole = hasRoom && entries.length <= MAX_FOLDER_ENTRIES;
    if (!isWhole) found.unlisted.push(folder);
    for (const [path, stats] of isWhole ? entries : []) {
      if (isCache(path)) found.unlisted.push(path);
      else if (!stats.isDirectory()) found.files.push(path);
    }
  }
  return found;
}
