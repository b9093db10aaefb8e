import * as fs from "node:fs";
import { join } from "node:path";
import { isSessionId } from "../core/session-id.ts";
import { fileProblem, orUndefined, UsageError } from "../util/errors.ts";
import { isObject, parseObject } from "../util/types.ts";

const INDEX_FILES = { sessions: ".index.jsonl", metrics: ".metrics.jsonl" };
const CHUNK_BYTES = 64 * 1024;
const ENTRIES_A_WRITE = 1000;
const NEWLINE = 0x0a;

export interface IndexEntry {
  /** The name of the session's folder. */
  id: string;
  /** Epoch milliseconds. */
  activeAt: number;
}

/** Makes the entry of a folder that an index lacks, or nothing if the folder does not belong in it. */
type Describe<Entry> = (id: string) => Promise<Entry | undefined>;

export function newestFirst<Entry extends IndexEntry>(entries: readonly Entry[]): Entry[] {
  return entries.toSorted((a, b) => b.activeAt - a.activeAt);
}

/**
 * Spares a listing from opening every session folder. A session's last line counts. Runs only append, each line in one
 * write, so they need no lock; and the folders are the truth, so the index may be lost or deleted at any time.
 */
export class FolderIndex<Entry extends IndexEntry> {
  readonly #root: string;
  readonly #path: string;

  constructor(root: string, kind: keyof typeof INDEX_FILES) {
    this.#root = root;
    this.#path = join(root, INDEX_FILES[kind]);
  }

  add(entries: readonly Entry[]): void {
    // The newline leads, so that an entry is never joined to what a crash left of the one before.
    const lines = entries.map(({ id, ...rest }) => `\n${JSON.stringify({ id, ...rest })}`);
    // If this fails, a listing finds what the index lacks.
    orUndefined(() => fs.appendFileSync(this.#path, lines.join(""), { mode: 0o600 }));
  }

  /** As `add`, for entries that may be older than some that are there. */
  insert(entries: readonly Entry[]): void {
    const oldest = entries.reduce((least, { activeAt }) => Math.min(least, activeAt), Infinity);
    const ids = new Set(entries.map(({ id }) => id));
    // Position stands for age, so newer sessions go in again. They are read now, since runs go on meanwhile.
    const newer = ids.size > 0 ? this.entries().filter(({ id, activeAt }) => activeAt >= oldest && !ids.has(id)) : [];
    const sorted = newestFirst([...newer, ...entries]).reverse();
    for (let at = 0; at < sorted.length; at += ENTRIES_A_WRITE) this.add(sorted.slice(at, at + ENTRIES_A_WRITE));
  }

  /** Each session once, the most recently active first. Reads no more of the file than the caller consumes. */
  *entries(): Generator<Entry> {
    const seen = new Set<string>();
    for (const line of linesBackwards(this.#path)) {
      const entry = line.startsWith("{") && parseObject(line);
      if (!isEntry(entry) || seen.has(entry.id)) continue;
      seen.add(entry.id);
      yield entry as Entry;
    }
  }

  /** As `entries`, but true to the folders: without those that were removed, and with those that were copied in. */
  async *list(describe: Describe<Entry>): AsyncGenerator<Entry> {
    if (!fs.existsSync(this.#root)) return;
    try {
      const modified = (path: string): number => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      const exists = ({ id }: Entry): boolean => fs.existsSync(join(this.#root, id));
      // A run adds its entry after it makes its folder, so a later change to the folders was made by hand.
      const current = modified(this.#root) <= modified(this.#path);
      const known = new Set<string>();
      for (const entry of this.entries()) {
        known.add(entry.id);
        if (current && exists(entry)) yield entry;
      }
      const strays = await this.#adopt(known, describe);
      const rest = current ? [] : this.entries().filter((entry) => known.has(entry.id) && exists(entry));
      yield* newestFirst([...rest, ...strays]);
    } catch (error) {
      throw new UsageError(`Cannot list the sessions in ${this.#root}: ${fileProblem(error)}.`, { cause: error });
    }
  }

  async #adopt(known: ReadonlySet<string>, describe: Describe<Entry>): Promise<Entry[]> {
    const strays: Entry[] = [];
    for (const id of fs.readdirSync(this.#root)) {
      const entry = !known.has(id) && isSessionId(id) && (await describe(id));
      if (entry) strays.push(entry);
    }
    this.insert(strays);
    return strays;
  }
}

/** When each session in any index was last active, in epoch milliseconds. */
export function lastActivity(root: string): Map<string, number> {
  const times = new Map<string, number>();
  for (const kind of Object.keys(INDEX_FILES) as (keyof typeof INDEX_FILES)[]) {
    for (const { id, activeAt } of new FolderIndex(root, kind).entries()) {
      times.set(id, Math.max(activeAt, times.get(id) ?? 0));
    }
  }
  return times;
}

/** Overwrites sessions' lines with blanks, since they quote prompts. In place, because others may be appending. */
export function eraseFromIndexes(root: string, ids: ReadonlySet<string>): void {
  const start = '\n{"id":"';
  for (const path of Object.values(INDEX_FILES).map((name) => join(root, name))) {
    if (!fs.existsSync(path)) continue;
    using open = new DisposableStack();
    const fd = open.adopt(fs.openSync(path, "r+"), fs.closeSync);
    const bytes = fs.readFileSync(fd);
    for (let at = bytes.indexOf(start); at >= 0; at = bytes.indexOf(start, at + 1)) {
      if (!ids.has(bytes.toString("latin1", at + start.length, bytes.indexOf('"', at + start.length)))) continue;
      const end = bytes.indexOf(NEWLINE, at + 1);
      fs.writeSync(fd, " ".repeat((end < 0 ? bytes.length : end) - at - 1), at + 1);
    }
  }
}

function* linesBackwards(path: string): Generator<string> {
  if (!fs.existsSync(path)) return;
  using open = new DisposableStack();
  const fd = open.adopt(fs.openSync(path, "r"), fs.closeSync);
  let unfinished = Buffer.alloc(0);
  for (let end = fs.fstatSync(fd).size; end > 0; end -= CHUNK_BYTES) {
    const chunk = Buffer.alloc(Math.min(end, CHUNK_BYTES));
    fs.readSync(fd, chunk, 0, chunk.length, end - chunk.length);
    const bytes = Buffer.concat([chunk, unfinished]);
    const firstBreak = bytes.indexOf(NEWLINE);
    unfinished = firstBreak < 0 ? bytes : bytes.subarray(0, firstBreak);
    yield* bytes.toString("utf8", unfinished.length).split("\n").reverse();
  }
}

function isEntry(value: unknown): value is IndexEntry {
  return isObject(value) && typeof value.id === "string" && isSessionId(value.id) && typeof value.activeAt === "number";
}
