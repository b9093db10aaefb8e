import { relative, resolve } from "node:path";
import type { ToolContext } from "../src/core/tool.ts";
import { realPath } from "../src/util/paths.ts";
import { plural } from "../src/util/text.ts";
import { countOf, Page } from "./lines.ts";
import { amongIgnored, searchFiles } from "./search.ts";

const DEFAULT_DEPTH = 3;
/** Past this, as in a home folder, only the top levels are looked at. */
const MAX_COUNTED_FILES = 100_000;

export interface ListRequest {
  path: string;
  depth?: number;
  limit: number;
}

interface Folder {
  /** With a closing slash, or empty for the working directory. */
  path: string;
  depth: number;
  /** Its own, and how many there are at any depth. */
  files: string[];
  count: number;
  folders: Map<string, Folder>;
}

function folderAt(path: string, depth: number): Folder {
  return { path, depth, files: [], count: 0, folders: new Map() };
}

function addFile(root: Folder, file: string): void {
  let folder = root;
  root.count++;
  for (const name of file.slice(root.path.length).split("/").slice(0, -1)) {
    const { path, depth } = folder;
    folder = folder.folders.getOrInsertComputed(name, () => folderAt(`${path}${name}/`, depth + 1));
    folder.count++;
  }
  folder.files.push(file);
}

/** Goes down through folders that hold one folder and nothing else, such as `java/com/acme`. */
function innermost(folder: Folder): Folder {
  const [only] = folder.folders.values();
  return only && folder.folders.size === 1 && folder.files.length === 0 ? innermost(only) : folder;
}

/** Opens folders, shallow and small ones first, while their entries fit. The rest are named with what they hold. */
function entriesOf(root: Folder, depth: number, limit: number): { files: string[]; closed: Folder[] } {
  const files = root.files.toSorted();
  const closed: Folder[] = [];
  const size = (folder: Folder): number => folder.files.length + folder.folders.size;
  let count = size(root);
  for (let level = [...root.folders.values()]; level.length > 0;) {
    const next: Folder[] = [];
    for (const folder of level.sort((a, b) => size(a) - size(b) || (a.path < b.path ? -1 : 1))) {
      if (folder.depth >= depth || count + size(folder) - 1 > limit) closed.push(innermost(folder));
      else {
        count += size(folder) - 1;
        for (const file of folder.files) files.push(file);
        for (const inner of folder.folders.values()) next.push(inner);
      }
    }
    level = next;
  }
  return { files, closed };
}

export async function listFolder(
  { path, depth = DEFAULT_DEPTH, limit }: ListRequest,
  context: ToolContext,
): Promise<string> {
  const { cwd } = context.workspace;
  async function tree(args: string[], most: number): Promise<{ root: Folder; notes: string[] }> {
    const files: string[] = [];
    const onFile = (file: string): boolean => files.push(file) < most;
    const { notes } = await searchFiles(context, { path, args: ["--files", ...args], separator: "\0", onFile });
    const given = resolve(cwd, path);
    const [first = ""] = files;
    // A link is searched under its target's name, and a file stands for itself.
    const prefixes = [`${relative(cwd, given)}/`, given.replace(/\/?$/, "/"), `${relative(cwd, realPath(given))}/`];
    const root = folderAt((given !== cwd && prefixes.find((prefix) => first.startsWith(prefix))) || "", 0);
    for (const file of files) addFile(root, file);
    return { root, notes };
  }
  const whole = await tree([], MAX_COUNTED_FILES);
  const isCounted = whole.root.count < MAX_COUNTED_FILES;
  const { root, notes } = isCounted ? whole : await tree([`--max-depth=${depth + 1}`], Infinity);

  const { files, closed } = entriesOf(root, depth, limit);
  const least = isCounted ? "" : "at least ";
  const entries = [...closed.map(({ path, count }) => `${path} (${least}${plural(count, "file")})`).sort(), ...files];
  const page = new Page();
  for (const entry of entries.slice(0, limit)) page.add(entry);
  const left = entries.length - page.lines.length;
  const more = left > 0 ? `; ${left} more entries did not fit. Give a pattern, or raise limit` : "";
  return [...page.lines.sort(), `[${least}${plural(root.count, "file")}${more}]`, ...notes].join("\n");
}

export async function findFiles(request: ListRequest & { pattern: string }, context: ToolContext): Promise<string> {
  const { path, pattern, depth, limit } = request;
  const args = ["--files", ...(depth ? [`--max-depth=${depth}`] : [])];
  // When not all fit, those near the top say the most about a project.
  const search = { path, glob: pattern, args, separator: "\0", rank: (file: string): number => countOf("/", file) };
  const { first, total, notes } = await searchFiles(context, search);
  const page = new Page();
  for (const file of first.slice(0, limit)) page.add(file.path);
  const found = plural(total, "file") + (depth ? ` to depth ${depth}` : "");
  const summary =
    page.lines.length < total
      ? `[${page.lines.length} of ${found}, shallowest first. Narrow path or pattern, or raise limit.]`
      : `[${found}]`;
  return [...page.lines.sort(), summary, ...notes, ...(total === 0 ? await amongIgnored(context, search) : [])].join(
    "\n",
  );
}
