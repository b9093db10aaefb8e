import type { Ending } from "../core/events.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import { checkSessionId, newSessionId } from "../core/session-id.ts";
import { fileProblem, UsageError } from "../util/errors.ts";
import { VERSION } from "../util/version.ts";
import { messagesOf, type RecordBody, SESSION_FORMAT, type SessionOrigin, type SessionRecord } from "./records.ts";
import { findSession, type SessionStore, type StoredSession } from "./store.ts";

export interface OpenSessionOptions extends SessionOrigin {
  /** Resumes this session, or starts one under this id. A new id by default. */
  id?: string;
  /** Starts a new session with a copy of this one's conversation. */
  forkOf?: string;
}

/** Give `id`, `messages` and `hooks` to an agent, and its conversation is stored as it happens. */
export interface Session extends AsyncDisposable {
  readonly id: string;
  readonly parentId?: string;
  /** The conversation so far. */
  readonly messages: readonly Message[];
  /** The log as it was when opened; empty for a new session or a fork. */
  readonly records: readonly SessionRecord[];
  readonly hooks: Hooks;
  /** Stores what the conversation has gained, or all of it if it was replaced. The hooks do so for each new message. */
  save(messages: readonly Message[]): Promise<void>;
  /** Stores JSON that is not part of the conversation. */
  note(kind: string, data: unknown): Promise<void>;
  /** Records how a run ended, which the hooks do too. The last one counts. */
  stop(ending: Ending): Promise<void>;
  /** Lets others use the session. */
  close(): Promise<void>;
}

/**
 * Opens a session as its only writer. Nothing is stored before the first new message. If the store cannot be written,
 * the run gets one notice and goes on, and what was stored until then can still be resumed.
 */
export async function openSession(store: SessionStore, options: OpenSessionOptions = {}): Promise<Session> {
  const { id = newSessionId(), forkOf, agentId, cwd } = options;
  checkSessionId(id);
  const notices: string[] = [];
  let writable = true;
  const giveUp = (error: unknown): void => {
    writable = false;
    notices.push(`Session ${id} is not being saved: ${fileProblem(error)}.`);
  };

  await using setup = new AsyncDisposableStack();
  try {
    setup.use(await store.lock?.(id));
  } catch (error) {
    if (error instanceof UsageError) throw error;
    giveUp(error);
  }
  const own: StoredSession = (options.id !== undefined && (await findSession(store, id))) || { records: [] };
  const { records } = own;
  if (forkOf !== undefined && records.length > 0) throw new UsageError(`Session ${id} exists. Fork to another id.`);
  const source = forkOf === undefined ? own : await store.load(forkOf);
  if (source.warning) notices.push(source.warning);
  const messages = messagesOf(source.records);
  const lock = setup.move();

  let opening: RecordBody | undefined =
    records.length > 0
      ? { type: "resume", agentId, cwd }
      : { type: "session", format: SESSION_FORMAT, id, version: VERSION, agentId, cwd, parentId: forkOf };
  let queue = Promise.resolve();
  function write(bodies: readonly RecordBody[]): Promise<void> {
    const timestamp = Date.now();
    const stamped = (opening ? [opening, ...bodies] : bodies).map((body) => ({ ...body, timestamp }));
    opening = undefined;
    queue = queue.then(() => (writable ? store.append(id, stamped) : undefined)).catch(giveUp);
    return queue;
  }

  let savedCount = source === own ? messages.length : 0;
  let lastSaved = messages[savedCount - 1];
  function save(history: readonly Message[]): Promise<void> {
    const continues = history[savedCount - 1] === lastSaved;
    const added = history
      .slice(continues ? savedCount : 0)
      .map((message): RecordBody => ({ type: "message", message }));
    savedCount = history.length;
    lastSaved = history.at(-1);
    return write(continues ? added : [{ type: "clear" }, ...added]);
  }

  async function stop({ stopReason, error }: Ending): Promise<void> {
    if (!opening) await write([{ type: "stop", stopReason, error }]);
  }

  function report(run: RunContext): void {
    for (const notice of notices.splice(0)) run.notice("warning", notice);
  }

  async function release(): Promise<void> {
    await queue;
    writable = false;
    await lock.disposeAsync();
  }

  let successor: Promise<Session> | undefined;
  async function close(): Promise<void> {
    await release();
    await (await successor)?.close();
  }

  /** A reset gives the agent a new id, and its conversation then goes to a session of that id. */
  async function successorHooks({ sessionId }: RunContext): Promise<Hooks> {
    successor ??= release().then(() => openSession(store, { id: sessionId, agentId, cwd }));
    return (await successor).hooks;
  }

  return {
    id,
    parentId: forkOf ?? records.find((record) => record.type === "session")?.parentId,
    messages,
    records,
    hooks: {
      async onStored(message, run) {
        if (run.sessionId !== id) return (await successorHooks(run)).onStored?.(message, run);
        await save(run.history);
        report(run);
      },
      async onStop(summary, run) {
        if (run.sessionId !== id) return (await successorHooks(run)).onStop?.(summary, run);
        await stop(summary);
        report(run);
      },
    },
    save,
    note: (kind, data) => write([{ type: "note", kind, data }]),
    stop,
    close,
    [Symbol.asyncDispose]: close,
  };
}
