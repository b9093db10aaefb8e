import { relative, resolve } from "node:path";
import type { ToolContext } from "../src/core/tool.ts";
import { anySignal } from "../src/util/async.ts";
import { oneLine } from "../src/util/text.ts";
import { MAX_BODY_BYTES } from "./lines.ts";
import { trackedIgnoredArgs } from "./tracked-ignored.ts";

const COMMON_ARGS = ["--null", "--hidden", "--glob=!.git", "--glob=!node_modules", "--no-ignore-messages"];
const IGNORED_SEARCH_MS = 3000;
const MAX_NAMED_IGNORED = 10;

export interface FileSearch {
  path: string;
  glob?: string;
  args: readonly string[];
  /** What ripgrep prints between one file's record and the next. */
  separator: string | RegExp;
  /** Orders files before their paths do; lower is earlier. */
  rank?: (path: string) => number;
  /** Takes every file, in no order, in place of `first`. Returning false ends the search. */
  onFile?: (path: string) => boolean;
}

export interface FileRecord {
  /** Relative to the working directory if below it. */
  path: string;
  /** What ripgrep printed after the path. */
  body: string;
  rank: number;
}

export interface FoundFiles {
  /** In order, and at least as many as fit in a result. */
  first: FileRecord[];
  total: number;
  notes: string[];
}

/** Runs ripgrep and hands over each file's record, until `take` returns false. Gives notes on what went unsearched. */
async function eachRecord(
  { workspace, signal }: ToolContext,
  { path, separator, args }: FileSearch,
  take: (file: string, body: string) => boolean | void,
): Promise<string[]> {
  const decoder = new TextDecoder();
  let pending = "";
  let wanted = true;
  const split = (record: string): boolean => {
    const nul = record.indexOf("\0");
    const file = record.slice(record.startsWith("./") ? 2 : 0, nul < 0 ? undefined : nul);
    return take(file, nul < 0 ? "" : record.slice(nul + 1)) !== false;
  };
  const { exitCode, stderr } = await workspace.search({
    path,
    signal,
    args: [...COMMON_ARGS, ...args],
    onOutput(chunk) {
      const records = (pending + decoder.decode(chunk, { stream: true })).split(separator);
      pending = records.pop() ?? "";
      return (wanted = records.every(split));
    },
  });
  if (pending && wanted) split(pending);

  const problem = stderr.replace(/^rg: /gm, "").trim();
  // Exit 2 also means that some file was unreadable, which is no reason to withhold the rest, or that none was searched.
  if (exitCode <= 1 || problem.startsWith("No files were searched")) return [];
  if (/^.*\(os error \d+\)$/m.test(problem)) return [`[Not all could be read: ${oneLine(problem, 200)}]`];
  throw new Error(explain(problem) || `The search ended with exit code ${exitCode}.`);
}

/** Ripgrep's own sorting would take away its threads, so it runs unordered and the earliest files are picked here. */
export async function searchFiles(context: ToolContext, search: FileSearch): Promise<FoundFiles> {
  const { cwd } = context.workspace;
  const filter = globFilter(search, cwd);
  const earliest = new Earliest();
  const seen = new Set<string>();
  const take = (path: string, body: string): boolean | void => {
    if (seen.has(path) || !filter.accepts(path)) return;
    seen.add(path);
    if (search.onFile) return search.onFile(path);
    earliest.offer({ path, body, rank: search.rank?.(path) ?? 0 });
  };
  const [notes, tracked] = await Promise.all([
    eachRecord(context, { ...search, args: [...filter.args, ...search.args] }, take),
    trackedIgnoredArgs(context.workspace),
  ]);
  if (tracked.length > 0) {
    const excluding = search.glob?.startsWith("!") ? filter.args : [];
    await eachRecord(context, { ...search, args: [...tracked, ...excluding, ...search.args] }, take);
  }
  return { first: earliest.sorted(), total: seen.size, notes };
}

/** For a search that found nothing: names the ignored files that it would have found, such as generated code. */
export async function amongIgnored(context: ToolContext, search: FileSearch): Promise<string[]> {
  // Build folders can be huge, and this is only a hint.
  const signal = anySignal(context.signal, AbortSignal.timeout(IGNORED_SEARCH_MS));
  const wider = { ...search, args: [...search.args, "--no-ignore"] };
  const found = await searchFiles({ ...context, signal }, wider).catch(() => undefined);
  if (!found) return ["[Ignored files were not searched. To search some, give their folder as path.]"];
  if (found.total === 0) return [];
  const names = found.first.slice(0, MAX_NAMED_IGNORED).map(({ path }) => path);
  const more = found.total > names.length ? ` and ${found.total - names.length} more` : "";
  return [`[Among ignored files: ${names.join(", ")}${more}. To look at one, give it as path.]`];
}

/** Ripgrep ends some errors with advice on its own flags, which a model cannot pass. */
function explain(problem: string): string {
  const [cause = ""] = problem.split("\n\n");
  if (!cause.includes("regex")) return cause;
  return `${cause}\nA pattern matches within a line and has no look-around. For plain text, set literal.`;
}

/** Ripgrep's --glob would bring ignored files back. A file type does not, but sees only the last part of a path. */
function globFilter({ glob, path }: FileSearch, cwd: string): { args: string[]; accepts: (file: string) => boolean } {
  if (!glob) return { args: [], accepts: () => true };
  if (glob.startsWith("!")) return { args: [`--glob=${glob}`], accepts: () => true };
  const whole = glob.replace(/^\.\//, "").replace(/\/$/, "/**");
  const name = whole.slice(whole.lastIndexOf("/") + 1);
  const isPlain = !/\{[^}]*\//.test(whole) && !name.includes(":");
  const args = isPlain ? [`--type-add=wanted:${name}`, "--type=wanted"] : [];

  // Models write a glob from the working directory as often as from `path`.
  const matcher = new Bun.Glob(whole === name ? `**/${name}` : whole);
  const root = resolve(cwd, path);
  const [inside, outside] = [`${relative(cwd, root)}/`, `${root}/`];
  const belowRoot = (file: string): string => file.slice((file.startsWith("/") ? outside : inside).length);
  return { args, accepts: (file) => matcher.match(file) || (root !== cwd && matcher.match(belowRoot(file))) };
}

/** Keeps the earliest records that can fill a result, however many are offered. */
class Earliest {
  #records: FileRecord[] = [];
  #size = 0;
  /** Nothing after this one can be shown. */
  #last?: FileRecord;

  offer(record: FileRecord): void {
    if (this.#last && compare(record, this.#last) > 0) return;
    this.#records.push(record);
    this.#size += sizeOf(record);
    if (this.#size > 3 * MAX_BODY_BYTES) this.sorted();
  }

  sorted(): FileRecord[] {
    this.#size = 0;
    const last = this.#records.sort(compare).findIndex((record) => (this.#size += sizeOf(record)) > MAX_BODY_BYTES);
    if (last >= 0) {
      this.#records.length = last + 1;
      this.#last = this.#records[last];
    }
    return this.#records;
  }
}

function sizeOf({ path, body }: FileRecord): number {
  return path.length + body.length;
}

function compare(a: FileRecord, b: FileRecord): number {
  return a.rank - b.rank || (a.path < b.path ? -1 : 1);
}
