import { relative, resolve } from "node:path";
import type { ToolContext } from "../src/core/tool.ts";
import { oneLine } from "../src/util/text.ts";
import { MAX_BODY_BYTES } from "./lines.ts";

const COMMON_ARGS = ["--null", "--hidden", "--glob=!.git", "--glob=!node_modules", "--no-ignore-messages"];

export interface FileSearch {
  path: string;
  glob?: string;
  args: readonly string[];
  /** What ripgrep prints between one file's record and the next. */
  separator: string | RegExp;
  /** Orders files before their paths do; lower is earlier. */
  rank?: (path: string) => number;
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

/** Ripgrep's own sorting would take away its threads, so it runs unordered and the earliest files are picked here. */
export async function searchFiles({ workspace, signal }: ToolContext, search: FileSearch): Promise<FoundFiles> {
  const { path, separator, rank } = search;
  const filter = globFilter(search, workspace.cwd);
  const earliest = new Earliest();
  const decoder = new TextDecoder();
  let total = 0;
  let pending = "";

  const take = (record: string): void => {
    const nul = record.indexOf("\0");
    const file = record.slice(record.startsWith("./") ? 2 : 0, nul < 0 ? undefined : nul);
    if (filter.accepts && !filter.accepts(file)) return;
    total++;
    earliest.offer({ path: file, body: nul < 0 ? "" : record.slice(nul + 1), rank: rank?.(file) ?? 0 });
  };
  const { exitCode, stderr } = await workspace.search({
    path,
    signal,
    args: [...COMMON_ARGS, ...filter.args, ...search.args],
    onOutput(chunk) {
      const records = (pending + decoder.decode(chunk, { stream: true })).split(separator);
      pending = records.pop() ?? "";
      records.forEach(take);
    },
  });
  if (pending) take(pending);

  const problem = stderr.replace(/^rg: /gm, "").trim();
  // Exit 2 also means that some file was unreadable, which is no reason to withhold the rest.
  const onlyUnreadable = /^.*\(os error \d+\)$/m.test(problem);
  if (exitCode > 1 && !onlyUnreadable) {
    throw new Error(explain(problem) || `The search ended with exit code ${exitCode}.`);
  }
  const notes = exitCode > 1 ? [`[Not all could be read: ${oneLine(problem, 200)}]`] : [];
  return { first: earliest.sorted(), total, notes };
}

/** Ripgrep ends some errors with advice on its own flags, which a model cannot pass. */
function explain(problem: string): string {
  const [cause = ""] = problem.split("\n\n");
  if (!cause.includes("regex")) return cause;
  return `${cause}\nA pattern matches within a line and has no look-around. For plain text, set literal.`;
}

/** Ripgrep's --glob would bring ignored files back. A file type does not, but sees only the last part of a path. */
function globFilter({ glob, path }: FileSearch, cwd: string): { args: string[]; accepts?(file: string): boolean } {
  if (!glob) return { args: [] };
  if (glob.startsWith("!")) return { args: [`--glob=${glob}`] };
  const whole = glob.replace(/^\.\//, "").replace(/\/$/, "/**");
  const name = whole.slice(whole.lastIndexOf("/") + 1);
  const isPlain = !/\{[^}]*\//.test(whole) && !name.includes(":");
  const args = isPlain ? [`--type-add=wanted:${name}`, "--type=wanted"] : [];
  if (isPlain && (whole === name || whole === `**/${name}`)) return { args };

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
