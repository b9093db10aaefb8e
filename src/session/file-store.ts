import { appendFileSync, existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorCode, messageOf, UsageError } from "../core/errors.ts";
import { fileProblem, phiHome } from "../core/files.ts";
import { checkSessionId } from "../core/session-id.ts";
import { tryLock } from "./lock.ts";
import { describeSession, type SessionInfo, type SessionRecord } from "./records.ts";
import { appendToIndex, eraseFromIndex, readIndex } from "./session-index.ts";
import { findSession, SessionError, type SessionStore, type StoredSession } from "./store.ts";

const LOG_NAME = "session.jsonl";
const LOCK_POLL_MS = 25;

export interface FileStoreOptions {
  /** How long to wait for a session that is in use. 5 s by default. */
  lockWaitMs?: number;
  /** Told of each session that a listing has to leave out. */
  onWarning?(message: string): void;
}

/** What is known of a session while this store holds its lock. */
interface Held {
  info?: SessionInfo;
  appended: boolean;
}

export function sessionsFolder(home: string): string {
  return join(home, "sessions");
}

/** Keeps each session in a folder of its own, as an append-only log that only its owner can read. */
export class FileSessionStore implements SessionStore {
  readonly #root: string;
  readonly #index: string;
  readonly #options: FileStoreOptions;
  readonly #held = new Map<string, Held>();

  constructor(root: string = sessionsFolder(phiHome(process.env)), options: FileStoreOptions = {}) {
    this.#root = root;
    this.#index = join(root, ".index.jsonl");
    this.#options = options;
  }

  folder(id: string): string {
    return join(this.#root, checkSessionId(id));
  }

  async lock(id: string): Promise<Disposable> {
    const folder = this.folder(id);
    const deadline = Date.now() + (this.#options.lockWaitMs ?? 5000);
    for (;;) {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const lock = tryLock(join(folder, ".lock"));
      if (lock) {
        this.#held.set(id, { appended: false });
        return { [Symbol.dispose]: () => this.#release(id, lock) };
      }
      if (Date.now() >= deadline) throw new SessionError("locked", id);
      await Bun.sleep(LOCK_POLL_MS);
    }
  }

  async append(id: string, records: readonly SessionRecord[]): Promise<void> {
    const held = this.#held.get(id);
    if (!held) {
      using _lock = await this.lock(id);
      return await this.append(id, records);
    }
    const log = this.#log(id);
    const existed = !held.appended && existsSync(log);
    if (existed && !held.info) await this.load(id);
    // The last writer may have died in the middle of a line.
    const separator = existed && !(await endsWithNewline(log)) ? "\n" : "";
    appendFileSync(log, separator + records.map((record) => `${JSON.stringify(record)}\n`).join(""), { mode: 0o600 });
    held.info = describeSession(id, records, held.info);
    if (!held.appended || records.at(-1)?.type === "close") this.#addToIndex([held.info]);
    held.appended = true;
  }

  async load(id: string): Promise<StoredSession> {
    const log = this.#log(id);
    if (!existsSync(log)) throw new SessionError("not_found", id);
    const { readLog } = await import("./read-log.ts");
    const stored = readLog(log);
    const held = this.#held.get(id);
    if (held && stored.records.length > 0) held.info = describeSession(id, stored.records);
    return stored;
  }

  /** The most recently active first. The index is read from its end, so taking the first few costs little. */
  async *list(): AsyncGenerator<SessionInfo> {
    if (!existsSync(this.#root)) return;
    const modified = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    try {
      // A run writes to the index after it makes its folder, so a later change to the folders was made by hand.
      if (modified(this.#root) > modified(this.#index)) {
        const known = [...readIndex(this.#index)];
        yield* newestFirst([...known, ...(await this.#adopt(known))]).filter(({ id }) => this.#exists(id));
        return;
      }
      const known: SessionInfo[] = [];
      for (const info of readIndex(this.#index)) {
        known.push(info);
        if (this.#exists(info.id)) yield info;
      }
      yield* await this.#adopt(known);
    } catch (error) {
      throw new UsageError(`Cannot list the sessions in ${this.#root}: ${fileProblem(error)}.`, { cause: error });
    }
  }

  async listIds(): Promise<string[]> {
    return newestFirst(await Array.fromAsync(this.list())).map(({ id }) => id);
  }

  async listForAgent(agentId: string): Promise<string[]> {
    return newestFirst(await Array.fromAsync(this.list())).flatMap((info) => (info.agentId === agentId ? info.id : []));
  }

  async delete(id: string): Promise<void> {
    if (!existsSync(this.folder(id))) throw new SessionError("not_found", id);
    using _lock = await this.lock(id);
    rmSync(this.folder(id), { recursive: true });
    eraseFromIndex(this.#index, id);
  }

  #log(id: string): string {
    return join(this.folder(id), LOG_NAME);
  }

  #exists(id: string): boolean {
    return existsSync(join(this.#root, id, LOG_NAME));
  }

  #release(id: string, lock: Disposable): void {
    const used = this.#held.get(id)?.appended;
    this.#held.delete(id);
    lock[Symbol.dispose]();
    try {
      if (!used) rmdirSync(this.folder(id));
    } catch {
      // It holds an earlier log, or the next writer's lock.
    }
  }

  #addToIndex(entries: readonly SessionInfo[]): void {
    try {
      appendToIndex(this.#index, entries);
    } catch (error) {
      // Listings find a session that the index lacks.
      if (!errorCode(error)) throw error;
    }
  }

  /** Finds the sessions that the index lacks, because they were copied here or it was lost, and adds them. */
  async #adopt(known: readonly SessionInfo[]): Promise<SessionInfo[]> {
    const ids = new Set(known.map(({ id }) => id));
    const strays: SessionInfo[] = [];
    for (const id of readdirSync(this.#root).filter((name) => !ids.has(name) && this.#exists(name))) {
      try {
        const stored = await findSession(this, id);
        if (stored) strays.push(describeSession(id, stored.records));
      } catch (error) {
        this.#options.onWarning?.(`Skipped session ${id}: ${messageOf(error)}`);
      }
    }
    const oldest = newestFirst(strays).at(-1);
    // Position in the index stands for age, so the sessions that are newer than a stray go in again after it.
    const newer = oldest ? known.filter(({ activeAt }) => activeAt > oldest.activeAt) : [];
    if (oldest) this.#addToIndex(newestFirst([...strays, ...newer]).reverse());
    return newestFirst(strays);
  }
}

export function newestFirst(sessions: readonly SessionInfo[]): SessionInfo[] {
  return sessions.toSorted((a, b) => b.activeAt - a.activeAt);
}

async function endsWithNewline(path: string): Promise<boolean> {
  const file = Bun.file(path);
  return file.size === 0 || (await file.slice(file.size - 1).text()) === "\n";
}
