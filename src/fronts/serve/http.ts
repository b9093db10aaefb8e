import { timingSafeEqual } from "node:crypto";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { untilAborted } from "../../util/async.ts";
import { errorCode, messageOf, UsageError } from "../../util/errors.ts";
import { isLoopback } from "../../util/http.ts";
import { peerUser } from "./peer.ts";
import type { RunPool } from "./runs.ts";
import { createServer, type Endpoint, MAX_REQUEST_BYTES } from "./server.ts";

const PATH = "/mcp";
const SESSION_HEADER = "mcp-session-id";
/** How long slow readers get to take their results at shutdown. */
const DELIVERY_MS = 2000;

export interface HttpOptions {
  host: string;
  /** 0 picks a free one. */
  port: number;
  /** If set, every request must carry it as a bearer token. Without it, only this user's processes are served. */
  token?: string;
}

/** One request that is being answered. */
interface Exchange {
  session: string | null;
  id: unknown;
  server: Server;
}

function reject(status: number, message: string, headers?: Record<string, string>): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }, { status, headers });
}

function isLocal(address: string): boolean {
  return URL.canParse(address) && isLoopback(address);
}

function hasToken(request: Request, token: string): boolean {
  const [, given = ""] = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  const digest = (text: string): Uint8Array => Bun.CryptoHasher.hash("sha256", text);
  return timingSafeEqual(digest(given), digest(token));
}

/** A web page can reach a local port through a name that resolves to it, but cannot hide that name or its origin. */
function screen(request: Request, { local, token }: { local: boolean; token?: string }): Response | undefined {
  const host = request.headers.get("host");
  const origin = request.headers.get("origin");
  if (local && !isLocal(`http://${host}`)) return reject(403, "The Host header must name this machine.");
  if (origin !== null && !(local ? isLocal(origin) : URL.parse(origin)?.host === host)) {
    return reject(403, "Requests from other origins are not allowed.");
  }
  if (token && !hasToken(request, token)) {
    return reject(401, "Send the server's token as Authorization: Bearer TOKEN.", { "www-authenticate": "Bearer" });
  }
  return URL.parse(request.url)?.pathname === PATH ? undefined : reject(404, `The MCP endpoint is ${PATH}.`);
}

/** Loopback is open to every user of the machine. */
async function screenUser(request: Request, server: Bun.Server<undefined>): Promise<Response | undefined> {
  const peer = server.requestIP(request);
  const user = peer && (await peerUser(peer, server.port ?? 0));
  // Once the caller has hung up, its port may be another's.
  if (user === process.geteuid?.() && !request.signal.aborted) return undefined;
  return reject(403, "Only the user who started this server may use it. To share it, set PHI_SERVE_TOKEN.");
}

/**
 * Each request gets a protocol server of its own, and a session id only tells whose request a cancellation means.
 * Nothing is kept between requests, so clients that never say goodbye cost nothing, and a restart breaks none.
 */
function requestHandler(pool: RunPool): (request: Request) => Promise<Response> {
  const exchanges = new Set<Exchange>();
  const cancel = (matches: (exchange: Exchange) => boolean): void =>
    exchanges.forEach((exchange) => void (matches(exchange) && exchange.server.close()));

  return async (request) => {
    const session = request.headers.get(SESSION_HEADER);
    if (request.method === "DELETE") {
      cancel((exchange) => session !== null && exchange.session === session);
      return new Response(null, { status: 204 });
    }
    if (request.method !== "POST") return reject(405, "Send requests with POST.", { allow: "POST, DELETE" });

    const server = createServer(pool);
    const transport = new WebStandardStreamableHTTPServerTransport({ maxRequestBodySize: MAX_REQUEST_BYTES });
    const exchange: Exchange = { session, id: undefined, server };
    let initializes = false;
    transport.onmessage = (message: JSONRPCMessage): void => {
      if (!("method" in message)) return;
      if ("id" in message) exchange.id = message.id;
      initializes ||= message.method === "initialize";
      if (message.method !== "notifications/cancelled" || session === null) return;
      cancel((other) => other !== exchange && other.session === session && other.id === message.params?.requestId);
    };
    server.onclose = (): void => void exchanges.delete(exchange);
    await server.connect(transport);
    exchanges.add(exchange);

    const response = await transport.handleRequest(request);
    if (initializes) response.headers.set(SESSION_HEADER, crypto.randomUUID());
    const close = (): Promise<void> => server.close();
    if (!response.body) return close().then(() => response);
    // A result cannot be fetched later, so a caller that hangs up has cancelled.
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    response.body.pipeTo(writable, { signal: request.signal }).then(close, close);
    return new Response(readable, response);
  };
}

export function serveHttp(pool: RunPool, { host, port, token }: HttpOptions): Endpoint & { url: string } {
  const local = isLocal(`http://${host.includes(":") ? `[${host}]` : host}`);
  if (!local && !token) {
    throw new UsageError(`Anyone who can reach ${host} could run jobs. Set PHI_SERVE_TOKEN, or leave out --host.`);
  }
  if (!token && process.platform !== "linux") {
    throw new UsageError("Every user of this machine could run jobs as you. Set PHI_SERVE_TOKEN, or serve on stdio.");
  }
  const handle = requestHandler(pool);
  let listener: Bun.Server<undefined>;
  try {
    listener = Bun.serve({
      hostname: host,
      port,
      development: false,
      // Bun would reset a response that is quiet for ten seconds.
      idleTimeout: 0,
      fetch: async (request, server) =>
        screen(request, { local, token }) ?? (token ? undefined : await screenUser(request, server)) ?? handle(request),
    });
  } catch (error) {
    const problem =
      errorCode(error) === "EADDRINUSE" ? "it is in use, or not an address of this machine" : messageOf(error);
    throw new UsageError(`Cannot listen on ${host} port ${port}: ${problem}. Change --port or --host.`, {
      cause: error,
    });
  }
  return {
    url: new URL(PATH, listener.url).href,
    async close(): Promise<void> {
      await untilAborted(listener.stop(), AbortSignal.timeout(DELIVERY_MS)).catch(() => listener.stop(true));
    },
  };
}
