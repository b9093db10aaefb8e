import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { untilAborted } from "../../util/async.ts";
import { errorCode, messageOf } from "../../util/errors.ts";
import { httpFetch } from "../../util/http.ts";
import { decodeText, formatBytes, oneLine } from "../../util/text.ts";
import { isObject } from "../../util/types.ts";
import type { HttpServerConfig } from "../config.ts";
import { type Link, MAX_MESSAGE_BYTES } from "./link.ts";

const GOODBYE_MS = 1000;

const STATUS_HINTS: Record<number, string> = {
  401: "check the credential in its headers",
  403: "check the credential in its headers",
  404: "check its url",
  405: "check that its url is a Streamable HTTP endpoint",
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

async function guardedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await httpFetch(url, init);
  if (!response.body) return response;
  const streamed = response.headers.get("content-type")?.startsWith("text/event-stream");
  const request: unknown = streamed && typeof init?.body === "string" ? JSON.parse(init.body) : undefined;
  return new Response(guardBody(response.body, isObject(request) ? request.id : undefined), response);
}

export function httpLink({ url: address, headers = {} }: HttpServerConfig): Link {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("needs a url that starts with http:// or https://");
  let current: StreamableHTTPClientTransport | undefined;

  return {
    transport: () =>
      (current = new StreamableHTTPClientTransport(url, { fetch: guardedFetch, requestInit: { headers } })),
    lost: Promise.withResolvers<string>().promise,
    isExpired: (error) => error instanceof StreamableHTTPError && error.code === 404,
    explain(error: unknown): string | undefined {
      // Only the origin is named, since a path or query may hold a key.
      if (errorCode(error)) return `cannot be reached at ${url.origin}: ${errorCode(error)}`;
      if (!(error instanceof StreamableHTTPError) || !error.code || error.code < 0) return undefined;
      const body = oneLine(messageOf(error).replace(/^.*?endpoint:/, ""), 200);
      return `answered with HTTP ${error.code}: ${STATUS_HINTS[error.code] ?? body}`;
    },
    async close(): Promise<void> {
      // Ending the session is a courtesy; the server will expire it anyway.
      await untilAborted(current?.terminateSession(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
    },
  };
}
