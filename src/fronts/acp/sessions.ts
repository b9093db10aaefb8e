import { isAbsolute } from "node:path";
import {
  type ListSessionsRequest,
  type ListSessionsResponse,
  type McpServer,
  RequestError,
  type ResumeSessionRequest,
  type SessionInfo,
} from "@agentclientprotocol/sdk";
import { isSessionId } from "../../core/session-id.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import type { McpServerEntry } from "../../mcp/config.ts";
import { FileSessionStore, sessionsFolder } from "../../session/file-store.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import { UsageError } from "../../util/errors.ts";
import { realPath } from "../../util/paths.ts";
import type { Peer } from "./editor.ts";
import type { AcpSession } from "./session.ts";

const PAGE_SIZE = 100;

type OpenRequest = Omit<ResumeSessionRequest, "sessionId"> & { sessionId?: string };

/** The client has filled in its own variables, so what looks like one of phi's is text. */
function entryOf(server: McpServer): McpServerEntry {
  const literal = (text: string): string => text.replace(/\$\{[^{}]*\}/g, "$$$&");
  const values = (pairs: readonly { name: string; value: string }[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, literal(value)]));
  return "url" in server
    ? { type: server.type, url: literal(server.url), headers: values(server.headers) }
    : { command: literal(server.command), args: server.args.map(literal), env: values(server.env) };
}

function flagsFor(
  flags: SettingsLayer,
  { cwd, sessionId, additionalDirectories = [], mcpServers = [] }: OpenRequest,
): SettingsLayer {
  const relative = [cwd, ...additionalDirectories].find((path) => !isAbsolute(path));
  if (relative !== undefined) {
    throw new UsageError(`A session's folders must be absolute paths, and "${relative}" is not.`);
  }
  return {
    ...flags,
    cwd,
    session: sessionId,
    addDirs: [...(flags.addDirs ?? []), ...additionalDirectories],
    mcpServers: Object.fromEntries(mcpServers.map((server) => [server.name, entryOf(server)])),
  };
}

/** The sessions of one client. */
export class Sessions {
  readonly #flags: SettingsLayer;
  readonly #environment: JobEnvironment & { signal: AbortSignal };
  readonly #peer: () => Peer;
  readonly #open = new Map<string, AcpSession>();
  /** Openings and closings that are under way. */
  readonly #changes = new Set<Promise<unknown>>();

  constructor(flags: SettingsLayer, environment: JobEnvironment & { signal: AbortSignal }, peer: () => Peer) {
    this.#flags = flags;
    this.#environment = environment;
    this.#peer = peer;
  }

  get(id: string): AcpSession {
    const session = this.#open.get(id);
    if (!session) throw RequestError.sessionNotFound(id);
    return session;
  }

  /** With a `sessionId`, a stored session. One that is open is opened afresh, with the folders and servers now given. */
  open(request: OpenRequest): Promise<AcpSession> {
    return this.#track(async () => {
      const { sessionId } = request;
      const flags = flagsFor(this.#flags, request);
      if (sessionId !== undefined && this.#open.has(sessionId) && !flags.noSession) await this.close(sessionId);
      else if (sessionId !== undefined && !(isSessionId(sessionId) && this.#store.has(sessionId))) {
        throw RequestError.sessionNotFound(sessionId);
      }
      const { AcpSession } = await import("./session.ts");
      const session = await AcpSession.open(flags, this.#environment, this.#peer());
      this.#open.set(session.id, session);
      return session;
    });
  }

  close(id: string): Promise<void> {
    return this.#track(async () => {
      const session = this.get(id);
      this.#open.delete(id);
      await session.close();
    });
  }

  async closeAll(): Promise<void> {
    await Promise.allSettled(this.#changes);
    await Promise.allSettled([...this.#open.keys()].map((id) => this.close(id)));
  }

  /** The most recently active first. A cursor is the number of those already listed. */
  async list({ cwd, cursor }: ListSessionsRequest): Promise<ListSessionsResponse> {
    if (cursor && !/^\d+$/.test(cursor)) throw new UsageError("That cursor is not one that phi gave.");
    const [folder, start] = [cwd && realPath(cwd), Number(cursor ?? 0)];
    const found: SessionInfo[] = [];
    for await (const { id, cwd: where, title, activeAt } of this.#store.list()) {
      if (!where || (folder && where !== folder)) continue;
      if (found.length === start + PAGE_SIZE) return { sessions: found.slice(start), nextCursor: String(found.length) };
      found.push({ sessionId: id, cwd: cwd || where, title, updatedAt: new Date(activeAt).toISOString() });
    }
    return { sessions: found.slice(start) };
  }

  get #store(): FileSessionStore {
    return new FileSessionStore(sessionsFolder(this.#environment.env));
  }

  async #track<Result>(change: () => Promise<Result>): Promise<Result> {
    const changing = change();
    this.#changes.add(changing);
    return changing.finally(() => this.#changes.delete(changing));
  }
}
