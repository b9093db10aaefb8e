import type { Notice } from "../../core/events.ts";
import { anySignal, untilAborted } from "../../util/async.ts";
import { messageOf, PhiError } from "../../util/errors.ts";
import { formatDuration, oneLine, printable } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";
import type { McpServerConfig, McpServerInfo } from "../config.ts";
import type { Link } from "./link.ts";
import type { Listing, RemotePrompt, RemoteTool } from "./listing.ts";
import type { CallOptions, McpSession } from "./session.ts";
import { stdioLink } from "./stdio.ts";

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_PROBLEM_LENGTH = 2000;

export interface McpHost {
  cwd: string;
  /** What a stdio server inherits. */
  env: Env;
  onToolsChanged(): void;
  onNotice(notice: Notice): void;
}

/** The life of one server: start, calls, changes to its tools, and its end, whoever causes it. */
export class McpConnection {
  readonly config: McpServerConfig;
  state: McpServerInfo["state"] = "connecting";
  tools: readonly RemoteTool[] = [];
  prompts: readonly RemotePrompt[] = [];

  readonly #host: McpHost;
  readonly #timeoutMs: number;
  readonly #startupMs: number;
  /** Its reason is the error that calls get from then on. */
  readonly #ended = new AbortController();
  /** Fires when the link is lost and the server is started again, with the error for the calls that were open. */
  readonly #restarted = new AbortController();
  readonly #reported = new Set<string>();
  #link?: Link;
  #restarting?: Promise<void>;
  #session?: McpSession;
  #ready?: Promise<McpSession>;
  #refreshing?: Promise<void>;
  #stale = false;
  #closing?: Promise<void>;

  constructor(config: McpServerConfig, host: McpHost) {
    this.config = config;
    this.#host = host;
    this.#timeoutMs = config.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#startupMs = config.startupTimeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  get error(): string | undefined {
    return this.#ended.signal.aborted ? messageOf(this.#ended.signal.reason) : undefined;
  }

  get instructions(): string | undefined {
    return this.#session?.instructions;
  }

  /** Connects and lists the tools. Whatever the outcome, the caller must `close`. */
  async open(signal?: AbortSignal): Promise<void> {
    const late = `did not start within ${formatDuration(this.#startupMs)}; raise its startupTimeoutMs if it needs longer`;
    using _timer = setTimeout(() => this.#end(this.#failure(late, this.#link?.lastWords?.())), this.#startupMs);
    try {
      signal?.throwIfAborted();
      await untilAborted(this.#start(), anySignal(this.#ended.signal, signal));
      this.state = "connected";
      if (this.#stale) this.#refresh();
    } catch (error) {
      signal?.throwIfAborted();
      throw this.#explain(error);
    }
  }

  /** Makes a request in the present session, or in a new one if the server has forgotten that. */
  async request<Result>(
    send: (session: McpSession, options: CallOptions) => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const lost = anySignal(this.#ended.signal, this.#restarting ? undefined : this.#restarted.signal);
    await untilAborted(this.#restarting, signal);
    const options = { signal: AbortSignal.any([signal, lost]), timeoutMs: this.#timeoutMs };
    const attempt = async (): Promise<Result> => {
      options.signal.throwIfAborted();
      return send(await untilAborted((this.#ready ??= this.#connect()), options.signal), options);
    };
    try {
      const ready = this.#ready;
      const result = await attempt().catch((error: unknown) => {
        if (!this.#link?.isExpired?.(error)) throw error;
        if (this.#ready === ready) this.#ready = undefined;
        return attempt();
      });
      // If the call changed the list of tools, the next turn should have the new one.
      await untilAborted(this.#refreshing, signal);
      return result;
    } catch (error) {
      signal.throwIfAborted();
      lost.throwIfAborted();
      throw this.#explain(error);
    }
  }

  /** Fails the calls in flight and ends the server's processes. */
  close(): Promise<void> {
    this.#ended.abort(this.#failure("was detached"));
    return (this.#closing ??= Promise.resolve(this.#link?.close()).then(() => this.#session?.close()));
  }

  async #start(): Promise<void> {
    const { config } = this;
    this.#ended.signal.throwIfAborted();
    try {
      this.#link = "command" in config ? stdioLink(config, this.#host) : (await import("./http.ts")).httpLink(config);
    } catch (error) {
      throw this.#failure(messageOf(error));
    }
    const link = this.#link;
    void link.lost.then((problem) => this.#lose(this.#failure(problem, link.lastWords?.())));
    const connecting = this.#connect().catch(async (error: unknown) => {
      // If the other transport fails too, the first failure says more, unless the second is about a login.
      if (!link.fallBack?.(error)) throw error;
      return (this.#ready = this.#connect()).catch((second: unknown) => {
        throw link.explain?.(second) instanceof PhiError ? second : error;
      });
    });
    await this.#list(await (this.#ready = connecting), this.#startupMs);
  }

  async #connect(): Promise<McpSession> {
    // Loaded only now, so that a server process starts up meanwhile.
    const { McpSession } = await import("./session.ts");
    this.#ended.signal.throwIfAborted();
    if (!this.#link) throw this.#failure("is not attached");
    const expired = this.#session;
    const session = (this.#session = new McpSession(() => this.#refresh()));
    try {
      await session.connect(this.#link.transport(), this.#startupMs);
    } catch (error) {
      this.#ready = undefined;
      throw error;
    } finally {
      await expired?.close();
    }
    if (expired) this.#refresh();
    return session;
  }

  async #list(session: McpSession, timeoutMs: number): Promise<void> {
    this.#stale = false;
    // A server whose prompts fail may still have tools that work.
    const noPrompts = (error: unknown): Listing<RemotePrompt> => ({
      items: [],
      problems: [`cannot list its prompts: ${messageOf(error)}`],
    });
    const [tools, prompts] = await Promise.all([
      session.listTools(timeoutMs),
      session.listPrompts(timeoutMs).catch(noPrompts),
    ]);
    if (this.#ended.signal.aborted) return;
    for (const problem of [...tools.problems, ...prompts.problems]) {
      if (!this.#reported.has(problem)) this.#warn(this.#failure(problem));
      this.#reported.add(problem);
    }
    this.prompts = prompts.items;
    if (Bun.deepEquals(tools.items, this.tools)) return;
    this.tools = tools.items;
    if (this.state === "connected") this.#host.onToolsChanged();
  }

  /** Lists again, once for any number of changes that are announced meanwhile. */
  #refresh(): void {
    this.#stale = true;
    if (this.state !== "connected" || this.#refreshing || !this.#session) return;
    this.#refreshing = this.#list(this.#session, this.#timeoutMs)
      .catch((error: unknown) => void (this.#ended.signal.aborted || this.#warn(this.#explain(error))))
      .finally(() => {
        this.#refreshing = undefined;
        if (this.#stale && !this.#ended.signal.aborted) this.#refresh();
      });
  }

  /** A server that was working is started again, once. Its open calls are not repeated: they may have had effects. */
  #lose(failure: PhiError): void {
    if (this.#ended.signal.aborted) return;
    if (this.state !== "connected" || this.#restarting) return this.#end(failure);
    this.#restarted.abort(
      new PhiError("mcp", `${failure.message}\nIt is started again, without what it held in memory.`),
    );
    this.#warn(this.#restarted.signal.reason);
    this.#restarting = Promise.resolve(this.#link?.close())
      .then(() => this.open())
      .catch((error: unknown) => this.#end(error));
  }

  #end(failure: unknown): void {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort(failure);
    if (this.state === "connected") this.#warn(failure);
    this.state = "failed";
    void this.close();
  }

  #explain(error: unknown): unknown {
    if (this.#ended.signal.aborted) return this.#ended.signal.reason;
    if (error instanceof PhiError) return error;
    const problem = this.#link?.explain?.(error) ?? this.#session?.explain(error, this.#timeoutMs);
    return problem instanceof PhiError ? problem : this.#failure(problem ?? `failed: ${messageOf(error)}`);
  }

  #failure(problem: string, lastWords?: string): PhiError {
    const line = oneLine(printable(problem), MAX_PROBLEM_LENGTH).replace(/\.$/, "");
    return new PhiError("mcp", `MCP server ${this.config.name} ${line}.${lastWords ? ` It wrote: ${lastWords}` : ""}`);
  }

  #warn(error: unknown): void {
    this.#host.onNotice({ level: "warning", message: messageOf(error) });
  }
}
