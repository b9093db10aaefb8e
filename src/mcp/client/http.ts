import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { untilAborted } from "../../core/async.ts";
import { errorCode, messageOf } from "../../core/errors.ts";
import { httpFetch } from "../../core/http.ts";
import { formatBytes, oneLine } from "../../core/text.ts";
import type { HttpServerConfig } from "../config.ts";
import { type Link, MAX_MESSAGE_BYTES } from "./link.ts";

const GOODBYE_MS = 1000;

const STATUS_HINTS: Record<number, string> = {
  401: "check the credential in its headers",
  403: "check the credential in its headers",
  404: "check its url",
  405: "check that its url is a Streamable HTTP endpoint",
};

/** The SDK would hold a body of any size in memory. */
async function boundedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await httpFetch(url, init);
  if (!response.body) return response;
  let bytes = 0;
  const bound = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller): void {
      bytes += chunk.length;
      if (bytes > MAX_MESSAGE_BYTES) throw new Error(`a response is larger than ${formatBytes(MAX_MESSAGE_BYTES)}`);
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(bound), response);
}

export function httpLink({ url: address, headers = {} }: HttpServerConfig): Link {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("needs a url that starts with http:// or https://");
  let current: StreamableHTTPClientTransport | undefined;

  return {
    transport: () =>
      (current = new StreamableHTTPClientTransport(url, { fetch: boundedFetch, requestInit: { headers } })),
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
