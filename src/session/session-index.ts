import { appendFileSync, closeSync, existsSync, fstatSync, openSync, readFileSync, readSync, writeSync } from "node:fs";
import { isObject } from "../core/types.ts";
import type { SessionInfo } from "./records.ts";

const CHUNK_BYTES = 64 * 1024;
const NEWLINE = 0x0a;

// The index has a line for each time a session was opened or closed, and a session's last line counts. Runs only
// append to it, each line in one write, so they need no lock.

export function appendToIndex(path: string, entries: readonly SessionInfo[]): void {
  // The newline leads, so that an entry is never joined to what a crash left of the one before.
  appendFileSync(path, entries.map((entry) => `\n${JSON.stringify(entry)}`).join(""), { mode: 0o600 });
}

function* linesBackwards(path: string): Generator<string> {
  if (!existsSync(path)) return;
  const fd = openSync(path, "r");
  try {
    let unfinished = Buffer.alloc(0);
    for (let end = fstatSync(fd).size; end > 0; end -= CHUNK_BYTES) {
      const chunk = Buffer.alloc(Math.min(end, CHUNK_BYTES));
      readSync(fd, chunk, 0, chunk.length, end - chunk.length);
      const bytes = Buffer.concat([chunk, unfinished]);
      const firstBreak = Math.max(bytes.indexOf(NEWLINE), 0);
      unfinished = bytes.subarray(0, firstBreak);
      yield* bytes.toString("utf8", firstBreak).split("\n").reverse();
    }
  } finally {
    closeSync(fd);
  }
}

function parseEntry(line: string): SessionInfo | undefined {
  if (!line.startsWith("{")) return undefined;
  try {
    const entry: SessionInfo = JSON.parse(line);
    return isObject(entry) && typeof entry.id === "string" && Number.isFinite(entry.activeAt) ? entry : undefined;
  } catch {
    return undefined;
  }
}

/** Each session once, the most recently active first. Reads no more of the file than the caller consumes. */
export function* readIndex(path: string): Generator<SessionInfo> {
  const seen = new Set<string>();
  for (const line of linesBackwards(path)) {
    const entry = parseEntry(line);
    if (!entry || seen.has(entry.id)) continue;
    seen.add(entry.id);
    yield entry;
  }
}

/** Overwrites a session's lines with blanks, since they quote its prompt. In place, because others may be appending. */
export function eraseFromIndex(path: string, id: string): void {
  if (!existsSync(path)) return;
  const bytes = readFileSync(path);
  const start = `\n{"id":"${id}",`;
  const fd = openSync(path, "r+");
  try {
    for (let at = bytes.indexOf(start); at >= 0; at = bytes.indexOf(start, at + 1)) {
      const end = bytes.indexOf(NEWLINE, at + 1);
      writeSync(fd, " ".repeat((end < 0 ? bytes.length : end) - at - 1), at + 1);
    }
  } finally {
    closeSync(fd);
  }
}
