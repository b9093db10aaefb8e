import { UsageError } from "../util/errors.ts";
import type { Awaitable } from "../util/types.ts";
import type { SessionRecord } from "./records.ts";

export interface StoredSession {
  records: SessionRecord[];
  /** For the user: what could not be read. */
  warning?: string;
}

/** Where sessions are kept. Records are plain JSON, and a store gives them back as they were appended. */
export interface SessionStore {
  /** Makes the caller the session's only writer, or throws a `SessionError`. The session need not exist yet. */
  lock?(id: string): Awaitable<Disposable | AsyncDisposable>;
  /** The first append creates the session. */
  append(id: string, records: readonly SessionRecord[]): Awaitable<void>;
  /** Throws a `SessionError` if there is no such session. */
  load(id: string): Awaitable<StoredSession>;
  /** The most recently active first. */
  listIds(): Awaitable<string[]>;
  /** As `listIds`, for the sessions that this agent used last. */
  listForAgent(agentId: string): Awaitable<string[]>;
  /** Throws a `SessionError` if there is no such session or it is in use. */
  delete(id: string): Awaitable<void>;
}

const PROBLEMS = {
  not_found: (id: string) => `There is no session ${id}. \`phi sessions list\` shows the stored ones.`,
  locked: (id: string) => `Session ${id} is in use by another run. Wait for that to end, or fork the session.`,
};

export class SessionError extends UsageError {
  override name = "SessionError";
  readonly reason: keyof typeof PROBLEMS;

  constructor(reason: keyof typeof PROBLEMS, id: string) {
    super(PROBLEMS[reason](id));
    this.reason = reason;
  }
}

/** Loads a session that may not exist. */
export async function findSession(store: SessionStore, id: string): Promise<StoredSession | undefined> {
  try {
    return await store.load(id);
  } catch (error) {
    if (error instanceof SessionError && error.reason === "not_found") return undefined;
    throw error;
  }
}
