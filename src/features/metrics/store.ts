import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { FileSessionStore, sessionsFolder } from "../../session/file-store.ts";
import { FolderIndex, type IndexEntry } from "../../session/folder-index.ts";
import { notesOf, type SessionRecord } from "../../session/records.ts";
import { findSession } from "../../session/store.ts";
import { writeAtomically } from "../../util/atomic-write.ts";
import { fileProblem, messageOf } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import { type SessionMetrics, type SessionTotals, totalsOf } from "./record.ts";

const FILE_NAME = "session_metrics.json";
/** Leaves room for a suffix within the length of an id. */
const MAX_RENAMED_LENGTH = 100;
/** Of the notes in a session's log that journal its metrics. */
export const NOTE_KIND = "metrics";

interface Entry extends IndexEntry {
  /** Absent from the start of a run to its stop: the log then knows more than the metrics file. */
  totals?: SessionTotals;
}

function entryOf(record: SessionMetrics): Entry {
  const totals = record.outcome === "unfinished" ? undefined : totalsOf(record);
  return { id: record.session_id, activeAt: Date.parse(record.updated_at), totals };
}

export async function metricsInLog(records: readonly SessionRecord[]): Promise<SessionMetrics | undefined> {
  const notes = notesOf(records, NOTE_KIND);
  return notes.length > 0 ? (await import("./parse.ts")).metricsFromJournal(notes) : undefined;
}

/** The metrics of the sessions in phi's home. */
export class MetricsStore {
  readonly #sessions: FileSessionStore;
  readonly #index: FolderIndex<Entry>;
  readonly #warn: (message: string) => void;

  /** `warn` is told of each session that a listing has to leave out. */
  constructor(env: Env = process.env, warn: (message: string) => void = () => {}) {
    this.#sessions = new FileSessionStore(sessionsFolder(env), { lockWaitMs: 0 });
    this.#index = new FolderIndex(sessionsFolder(env), "metrics");
    this.#warn = warn;
  }

  /** Marks the stored record as out of date until the next `save`. */
  begin(id: string): void {
    this.#index.add([{ id, activeAt: Date.now() }]);
  }

  save(record: SessionMetrics): void {
    this.#write(record);
    this.#index.add([entryOf(record)]);
  }

  /** Checks and stores a record that was just made on another machine. */
  async saveForeign(value: unknown, source: string): Promise<void> {
    const record = await this.#toStore((await import("./parse.ts")).parseMetrics(value, source));
    if (record) this.save(record);
  }

  /** Stores records of any age from other machines, and returns how many were news. */
  async import(records: AsyncIterable<SessionMetrics>): Promise<number> {
    const entries = new Map<string, Entry>();
    for await (const given of records) {
      const record = await this.#toStore(given);
      if (!record) continue;
      this.#write(record);
      entries.set(record.session_id, entryOf(record));
    }
    this.#index.insert([...entries.values()]);
    return entries.size;
  }

  /** Nothing if the session is here already, with its log or with a record that is no older. */
  async #toStore(record: SessionMetrics): Promise<SessionMetrics | undefined> {
    const { session_id: id, created_at, updated_at } = record;
    const here = await this.load(id).catch(() => undefined);
    // Runners that are all given `--session nightly` make different sessions of one name.
    const suffix = `_${Date.parse(created_at).toString(36)}`;
    if (here && here.created_at !== created_at && !id.endsWith(suffix)) {
      return this.#toStore({ ...record, session_id: id.slice(0, MAX_RENAMED_LENGTH) + suffix });
    }
    const isNews = !this.#sessions.has(id) && (!here || Date.parse(updated_at) > Date.parse(here.updated_at));
    return isNews ? record : undefined;
  }

  /** Rebuilds the record from the log, if there is one, and then mends the file. Undefined if there are no metrics. */
  async load(id: string): Promise<SessionMetrics | undefined> {
    // Without the lock, a run is at work or the home is read-only; either way the file is left alone.
    using lock = this.#sessions.has(id) ? await this.#sessions.lock(id).catch(() => undefined) : undefined;
    const rebuilt = await metricsInLog((await findSession(this.#sessions, id))?.records ?? []);
    if (!rebuilt) return await this.readFile(id);
    const stored = await this.readFile(id).catch(() => undefined);
    try {
      if (lock && stored?.updated_at !== rebuilt.updated_at) this.#write(rebuilt);
    } catch (error) {
      this.#warn(`Cannot mend ${this.#path(id)}: ${fileProblem(error)}.`);
    }
    return rebuilt;
  }

  async readFile(id: string): Promise<SessionMetrics | undefined> {
    const path = this.#path(id);
    return existsSync(path) ? { ...(await import("./parse.ts")).readMetricsFile(path), session_id: id } : undefined;
  }

  /** The most recently active first, of those begun at `since` or later. Taking the first few costs little. */
  async *totals(since: number = -Infinity): AsyncGenerator<SessionTotals> {
    for await (const entry of this.#entries()) {
      const record = entry.totals ? undefined : await this.loadOrWarn(entry.id);
      const totals = record ? totalsOf(record) : entry.totals;
      if (totals && Date.parse(totals.created_at) >= since) yield totals;
    }
  }

  /** Whole records, the oldest first. Only one is in memory at a time. */
  async *records(since: number = -Infinity): AsyncGenerator<SessionMetrics> {
    const sessions = await Array.fromAsync(this.totals(since), ({ session_id, created_at, outcome }) => ({
      id: session_id,
      created: Date.parse(created_at),
      finished: outcome !== "unfinished",
    }));
    for (const { id, finished } of sessions.reverse().sort((a, b) => a.created - b.created)) {
      const filed = finished ? await this.readFile(id).catch(() => undefined) : undefined;
      const record = filed ?? (await this.loadOrWarn(id));
      if (record) yield record;
    }
  }

  #entries(): AsyncGenerator<Entry> {
    return this.#index.list(async (id) => {
      const record = await this.loadOrWarn(id);
      return record && entryOf(record);
    });
  }

  loadOrWarn(id: string): Promise<SessionMetrics | undefined> {
    return this.load(id).catch(
      (error: unknown) => void this.#warn(`Skipped the metrics of session ${id}: ${messageOf(error)}`),
    );
  }

  #path(id: string): string {
    return join(this.#sessions.folder(id), FILE_NAME);
  }

  #write(record: SessionMetrics): void {
    mkdirSync(this.#sessions.folder(record.session_id), { recursive: true, mode: 0o700 });
    writeAtomically(this.#path(record.session_id), `${JSON.stringify(record)}\n`, { mode: 0o600 });
  }
}
