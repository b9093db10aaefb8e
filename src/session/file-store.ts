import { appendFileSync, existsSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { checkSessionId, isSessionId } from "../core/session-id.ts";
import { fileProblem, messageOf } from "../util/errors.ts";
import { phiHome } from "../util/folders.ts";
import { waitForLock } from "../util/lock.ts";
import { namesIn, statOf } from "../util/paths.ts";
import { removeLargeTree } from "../util/remove.ts";
import type { Env } from "../util/types.ts";
import { eraseFromIndexes, FolderIndex, lastActivity, newestFirst } from "./folder-index.ts";
import { describeSession, type SessionInfo, type SessionRecord } from "./records.ts";
import { findSession, SessionError, type SessionStore, type StoredSession } from "./store.ts";

export const LOG_NAME = "session.jsonl";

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

export function sessionsFolder(env: Env): string {
  return join(phiHome(env), "sessions");
}

/** Keeps each session in a folder of its own, as an append-only log that only its owner can read. */
export class FileSessionStore implements SessionStore {
  readonly #root: string;
  readonly #index: FolderIndex<SessionInfo>;
  readonly #options: FileStoreOptions;
  readonly #held = new Map<string, Held>();

  constructor(root: string = sessionsFolder(process.env), options: FileStoreOptions = {}) {
    this.#root = root;
    this.#index = new FolderIndex(root, "sessions");
    this.#options = options;
  }

  folder(id: string): string {
    return join(this.#root, checkSessionId(id));
  }

  has(id: string): boolean {
    return existsSync(this.#log(id));
  }

  async lock(id: string): Promise<Disposable> {
    const lock = await waitForLock(join(this.folder(id), ".lock"), this.#options.lockWaitMs ?? 5000, 0o700);
    if (!lock) throw new SessionError("locked", id);
    this.#held.set(id, { appended: false });
    return { [Symbol.dispose]: () => this.#release(id, lock) };
  }

  async append(id: string, records: readonly SessionRecord[]): Promise<void> {
    const held = this.#held.get(id);
    if (!held) {
      using _lock = await this.lock(id);
      return await this.append(id, records);
    }
    const log = this.#log(id);
    const existed = !held.appended && this.has(id);
    if (existed && !held.info) await this.load(id);
    // The last writer may have died in the middle of a line.
    const separator = existed && !(await endsWithNewline(log)) ? "\n" : "";
    appendFileSync(log, separator + records.map((record) => `${JSON.stringify(record)}\n`).join(""), { mode: 0o600 });
    held.info = describeSession(id, records, held.info);
    if (!held.appended || records.at(-1)?.type === "stop") this.#index.add([held.info]);
    held.appended = true;
  }

  async load(id: string): Promise<StoredSession> {
    if (!this.has(id)) throw new SessionError("not_found", id);
    const { readLog } = await import("./read-log.ts");
    const stored = readLog(this.#log(id));
    const held = this.#held.get(id);
    if (held && stored.records.length > 0) held.info = describeSession(id, stored.records);
    return stored;
  }

  /** The most recently active first. The index is read from its end, so taking the first few costs little. */
  list(): AsyncGenerator<SessionInfo> {
    return this.#index.list(async (id) => {
      try {
        const stored = await findSession(this, id);
        return stored?.records.length ? describeSession(id, stored.records) : undefined;
      } catch (error) {
        this.#options.onWarning?.(`Skipped session ${id}: ${messageOf(error)}`);
        return undefined;
      }
    });
  }

  async listIds(): Promise<string[]> {
    return newestFirst(await Array.fromAsync(this.list())).map(({ id }) => id);
  }

  async listForAgent(agentId: string): Promise<string[]> {
    return newestFirst(await Array.fromAsync(this.list())).flatMap((info) => (info.agentId === agentId ? info.id : []));
  }

  async delete(id: string): Promise<void> {
    await this.#remove(id);
    eraseFromIndexes(this.#root, new Set([id]));
  }

  /** The sessions last active before a time, the oldest first, with those of which only metrics are here. */
  inactiveSince(epochMs: number): string[] {
    const indexed = lastActivity(this.#root);
    const activeAt = (id: string): number =>
      indexed.get(id) ?? (statOf(this.#log(id)) ?? statOf(this.folder(id)))?.mtimeMs ?? Infinity;
    const sessions = namesIn(this.#root).flatMap((id) => (isSessionId(id) ? { id, activeAt: activeAt(id) } : []));
    return newestFirst(sessions)
      .flatMap(({ id, activeAt }) => (activeAt < epochMs ? id : []))
      .reverse();
  }

  /** Removes those that are not in use, and returns their ids. */
  async deleteMany(ids: readonly string[], signal?: AbortSignal): Promise<string[]> {
    const removed = new Set<string>();
    for (const id of ids) {
      if (signal?.aborted) break;
      await this.#remove(id).then(
        () => removed.add(id),
        (error: unknown) => this.#options.onWarning?.(`Kept session ${id}: ${fileProblem(error)}`),
      );
    }
    eraseFromIndexes(this.#root, removed);
    return [...removed];
  }

  async #remove(id: string): Promise<void> {
    if (!existsSync(this.folder(id))) throw new SessionError("not_found", id);
    using _lock = await this.lock(id);
    // Not `rmSync`, or no signal would be handled until the last of many sessions is gone.
    await removeLargeTree(this.folder(id));
  }

  #log(id: string): string {
    return join(this.folder(id), LOG_NAME);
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
}

async function endsWithNewline(path: string): Promise<boolean> {
  const file = Bun.file(path);
  return file.size === 0 || (await file.slice(file.size - 1).text()) === "\n";
}
