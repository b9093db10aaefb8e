import { basename, dirname, relative, resolve } from "node:path";
import { distance } from "fastest-levenshtein";
import type { ToolContext } from "../src/core/tool.ts";
import type { Workspace } from "../src/core/workspace.ts";
import { messageOf } from "../src/util/errors.ts";
import { isWithin } from "../src/util/paths.ts";
import { decodeText } from "../src/util/text.ts";
import { countOf } from "./lines.ts";

const MAX_CANDIDATES = 20_000;
const MAX_SUGGESTED = 3;

/** The same for names that look the same: macOS puts U+202F in a screenshot's, and decomposes accents. */
function appearance(text: string): string {
  return text
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .replace(/\s/g, " ")
    .replace(/[‘’]/g, "'")
    .trimEnd();
}

/** As a JSON string in which nothing is invisible. */
export function spelledOut(text: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/(?![ \u{10000}-\u{10ffff}])[\p{Z}\p{Cf}\p{M}‘’]/gu, escaped);
}

/** Files below a folder, as absolute paths, or nothing if it cannot be searched. */
async function filesIn(
  path: string,
  args: string[],
  { workspace, signal }: ToolContext,
): Promise<string[] | undefined> {
  const chunks: Uint8Array[] = [];
  let count = 0;
  const onOutput = (chunk: Uint8Array): boolean =>
    chunks.push(chunk) > 0 && (count += countOf<number>(0, chunk)) < MAX_CANDIDATES;
  const flags = ["--files", "--null", "--hidden", "--glob=!.git", ...args];
  const searched = await workspace.search({ path, signal, args: flags, onOutput }).catch(() => undefined);
  return (
    searched &&
    decodeText(Buffer.concat(chunks))
      .split("\0")
      .slice(0, -1)
      .map((file) => resolve(workspace.cwd, file))
  );
}

/** The files as deep as `path` below its nearest folder that exists. Above the working directory, only its own. */
async function neighbours(path: string, context: ToolContext): Promise<string[]> {
  for (let [folder, depth] = [dirname(path), 1]; ; [folder, depth] = [dirname(folder), depth + 1]) {
    const files = await filesIn(folder, ["--no-ignore", `--max-depth=${depth}`], context);
    if (files || !isWithin(dirname(folder), context.workspace.cwd)) return files ?? [];
  }
}

function shown(path: string, { cwd }: Workspace): string {
  return isWithin(path, cwd) ? relative(cwd, path) : path;
}

function twinAmong(files: readonly string[], path: string): string | undefined {
  const twins = files.filter((file) => file !== path && appearance(file) === appearance(path));
  return twins.length === 1 ? twins[0] : undefined;
}

function twinNote(twin: string, workspace: Workspace): string {
  return `The name that is there looks the same, but has other characters: ${spelledOut(shown(twin, workspace))}.`;
}

/** Advice for a path that starts with what only a shell would expand. */
function unexpandedNote(path: string, workspace: Workspace): string | undefined {
  const [start, variable] = /^(?:~|\$\{?([A-Z][A-Z_]+)\}?)(?=\/)/.exec(path) ?? [];
  if (!start) return undefined;
  const meant = variable === "TMPDIR" ? `, such as ${workspace.tempDir()}${path.slice(start.length)}` : "";
  return `Only bash expands ${start}. Give the full path${meant}.`;
}

/** Throws if a new file would land in a folder named `~` or `$TMPDIR`, or beside one whose name looks the same. */
export async function refuseMisplaced(path: string, context: ToolContext): Promise<void> {
  const { workspace } = context;
  const unexpanded = unexpandedNote(path, workspace);
  if (unexpanded) throw new Error(`Nothing was written. ${unexpanded}`);
  const absolute = resolve(workspace.cwd, path);
  const mayHaveTwin = /[^!-~]|'/.test(shown(absolute, workspace)) && isWithin(absolute, workspace.cwd);
  const twin = mayHaveTwin && twinAmong(await neighbours(absolute, context), absolute);
  if (twin) throw new Error(`Nothing was written. ${twinNote(twin, workspace)}`);
}

/**
 * Opens a file, or says what the model may have meant. With `takeTwin`, a name that only looks the same will do, and
 * `note` says so: that is for reading alone, as rules and approvals have judged the other name.
 */
export async function openOrSuggest(
  path: string,
  context: ToolContext,
  takeTwin: boolean = false,
): Promise<{ file: Blob; note?: string }> {
  const { workspace } = context;
  try {
    return { file: await workspace.read(path) };
  } catch (error) {
    // The message is all that crosses from the sandbox.
    const message = messageOf(error);
    if (message.endsWith("it is a folder.")) throw new Error(`${message} List it with ls.`, { cause: error });
    if (!message.endsWith("no such file or folder.")) throw error;
    const unexpanded = unexpandedNote(path, workspace);
    if (unexpanded) throw new Error(`${message} ${unexpanded}`, { cause: error });
    const absolute = resolve(workspace.cwd, path);
    const near = await neighbours(absolute, context);
    const twin = twinAmong(near, absolute);
    if (twin && takeTwin) return { file: await workspace.read(twin), note: `[${twinNote(twin, workspace)}]` };
    const advice = twin ? twinNote(twin, workspace) : await suggestion(absolute, near, context);
    throw new Error(`${message} ${advice}`, { cause: error });
  }
}

async function suggestion(path: string, near: readonly string[], context: ToolContext): Promise<string> {
  const name = basename(path).toLowerCase();
  const anywhere = (await filesIn(".", ["--glob=!node_modules"], context)) ?? [];
  const namesakes = anywhere.filter((file) => basename(file).toLowerCase() === name);
  const alike = near.filter((file) => distance(appearance(file).toLowerCase(), appearance(path).toLowerCase()) <= 2);
  const meant = [...new Set([...namesakes.sort(), ...alike.sort()])].slice(0, MAX_SUGGESTED);
  if (meant.length === 0) return "Look for it with ls.";
  return `Did you mean ${meant.map((file) => spelledOut(shown(file, context.workspace))).join(" or ")}?`;
}
