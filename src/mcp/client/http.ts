import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { untilAborted } from "../../util/async.ts";
import { errorCode, messageOf, PhiError } from "../../util/errors.ts";
import { httpFetch } from "../../util/http.ts";
import { decodeText, formatBytes, oneLine } from "../../util/text.ts";
import { isObject } from "../../util/types.ts";
import type { HttpServerConfig } from "../config.ts";
import { type Link, MAX_MESSAGE_BYTES } from "./link.ts";

const GOODBYE_MS = 1000;
/** How a server of the older transport answers `initialize`, by the protocol's own rule. */
const NOT_STREAMABLE = [400, 404, 405];

const STATUS_HINTS: Record<number, string> = {
  401: "check the credential in its headers",
  403: "check the credential in its headers",
  404: "check its url",
  405: "check that its url is an MCP endpoint",
};

const TOO_LARGE = `its answer is larger than ${formatBytes(MAX_MESSAGE_BYTES)}`;

/**
 * Bounds a body, which the SDK would hold at any size. If it is the event stream that answers request `id`, and cannot
 * be resumed, it ends with an error for that request: the SDK would wait out the timeout for an answer that cannot come.
 */
async function* guardBody(body: ReadableStream<Uint8Array>, id: unknown): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  let resumable = false;
  try {
    for await (const chunk of body) {
      bytes += chunk.length;
      if (bytes > MAX_MESSAGE_BYTES) throw new Error(TOO_LARGE);
      resumable ||= /^id:/m.test(decodeText(chunk));
      yield chunk;
    }
  } catch (error) {
    if (id === undefined) throw error;
  }
  const tooLarge = bytes > MAX_MESSAGE_BYTES;
  if (id === undefined || (resumable && !tooLarge)) return;
  // The SDK ignores this if the request has had its answer.
  const error = { code: ErrorCode.ConnectionClosed, message: tooLarge ? TOO_LARGE : "it hung up before answering" };
  yield Buffer.from(`\n\ndata: ${JSON.stringify({ jsonrpc: "2.0", id, error })}\n\n`);
}

/** Bounds each event of a stream that may last for hours. */
async function* guardEvents(
  body: ReadableStream<Uint8Array>,
  onEnd: (problem: string) => void,
): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  try {
    for await (const chunk of body) {
      bytes = /\n\r?\n/.test(decodeText(chunk)) ? 0 : bytes + chunk.length;
      if (bytes > MAX_MESSAGE_BYTES) return;
      yield chunk;
    }
  } finally {
    onEnd(bytes > MAX_MESSAGE_BYTES ? `was stopped: ${TOO_LARGE}` : "closed its event stream");
  }
}

function isEventStream({ headers }: Response): boolean {
  return headers.get("content-type")?.startsWith("text/event-stream") ?? false;
}

function guarded(response: Response, init?: RequestInit): Response {
  if (!response.body) return response;
  const request: unknown =
    isEventStream(response) && typeof init?.body === "string" ? JSON.parse(init.body) : undefined;
  return new Response(guardBody(response.body, isObject(request) ? request.id : undefined), response);
}

function statusOf(error: unknown): number | undefined {
  const code = error instanceof StreamableHTTPError || error instanceof SseError ? error.code : undefined;
  return code && code > 0 ? code : undefined;
}

export function httpLink({ url: address, type, headers = {}, authorize = (send) => send() }: HttpServerConfig): Link {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("needs a url that starts with http:// or https://");
  const lost = Promise.withResolvers<string>();
  let usesSse = type === "sse";
  let streamable: StreamableHTTPClientTransport | undefined;
  /** The event source reports a failure of its request as text alone. */
  let streamFailure: unknown;

  /** The SDK follows no redirect to another origin, so headers and token stay with this server. */
  const request = (target: string | URL, init?: RequestInit): Promise<Response> =>
    authorize((token) => {
      const sent = new Headers(init?.headers);
      if (token) sent.set("authorization", `Bearer ${token}`);
      return httpFetch(target, { ...init, headers: sent });
    });

  /** With the older transport all answers come on one stream, and the session ends with it. */
  async function openEventStream(target: string | URL, init?: RequestInit): Promise<Response> {
    const response = await request(target, init).catch((error: unknown) => {
      streamFailure = error;
      throw error;
    });
    if (!response.ok || !response.body || !isEventStream(response)) return guarded(response);
    return new Response(guardEvents(response.body, lost.resolve), response);
  }

  const options = {
    requestInit: { headers },
    fetch: async (target: string | URL, init?: RequestInit) => guarded(await request(target, init), init),
  };
  return {
    transport: () =>
      usesSse
        ? new SSEClientTransport(url, { ...options, eventSourceInit: { fetch: openEventStream } })
        : (streamable = new StreamableHTTPClientTransport(url, options)),
    lost: lost.promise,
    isExpired: (error) => error instanceof StreamableHTTPError && error.code === 404,
    fallBack: (error) => !usesSse && (usesSse = NOT_STREAMABLE.includes(statusOf(error) ?? 0)),
    explain(given: unknown): string | PhiError | undefined {
      const error = given instanceof SseError ? (streamFailure ?? given) : given;
      if (error instanceof PhiError) return error;
      // Only the origin is named, since a path or query may hold a key.
      if (errorCode(error)) return `cannot be reached at ${url.origin}: ${errorCode(error)}`;
      const status = statusOf(error);
      const body = oneLine(messageOf(error).replace(/^.*?endpoint:/, ""), 200);
      return status ? `answered with HTTP ${status}: ${STATUS_HINTS[status] ?? body}` : undefined;
    },
    async close(): Promise<void> {
      // Ending the session is a courtesy; the server will expire it anyway.
      await untilAborted(streamable?.terminateSession(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
    },
  };
}
