import { httpFetch, isLoopback } from "../../util/http.ts";
import { VERSION } from "../../util/version.ts";
import type { Credentials } from "./credentials.ts";

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface Outgoing {
  method: string;
  url: URL;
  headers?: Record<string, string>;
  body?: string | FormData;
}

interface SendOptions {
  credentials?: Credentials;
  signal: AbortSignal;
  /** Narrows where a redirect may lead. */
  mayVisit?: (url: URL) => boolean;
}

function sendOnce(request: Outgoing, { credentials, signal }: SendOptions): Promise<Response> {
  const url = new URL(request.url);
  const headers = new Headers({ accept: "application/json, */*;q=0.8", "user-agent": `phi/${VERSION}` });
  for (const [name, value] of Object.entries(request.headers ?? {})) headers.set(name, value);
  if (credentials?.origin === url.origin) {
    for (const [name, value] of credentials.headers) headers.set(name, value);
    for (const [name, value] of credentials.query) {
      // Setting it through `searchParams` would encode the other values' delimiters.
      const others = url.search
        .slice(1)
        .split("&")
        .filter((pair) => pair && !new URLSearchParams(pair).has(name));
      url.search = [...others, [name, value].map(encodeURIComponent).join("=")].join("&");
    }
  }
  return httpFetch(url, { method: request.method, headers, body: request.body, redirect: "manual", signal });
}

/**
 * The request that a redirect asks for, if it is safe. Another origin gets only a bare read, as for a download link,
 * and only over TLS, which keeps a server from pointing phi at the plain services of its own machine or network.
 */
function redirected(request: Outgoing, { status, headers }: Response): Outgoing | undefined {
  const location = headers.get("location");
  const url = REDIRECTS.includes(status) && location ? URL.parse(location, request.url.href) : null;
  if (!url) return undefined;
  const method = status === 303 && request.method !== "HEAD" ? "GET" : request.method;
  const reads = method === "GET" || method === "HEAD";
  // By custom a 301 or 302 turns a write into a GET, whose 200 would pass for the write's success.
  if (!reads && status < 307) return undefined;
  if (url.origin === request.url.origin) return { ...request, method, url, body: reads ? undefined : request.body };
  const safe = isLoopback(url) ? isLoopback(request.url) && url.protocol.startsWith("http") : url.protocol === "https:";
  return reads && safe ? { method, url } : undefined;
}

/** Follows redirects itself, since `fetch` would carry custom headers to another origin. */
export async function send(first: Outgoing, options: SendOptions): Promise<Response> {
  let [request, { credentials }] = [first, options];
  for (let hops = 0; ; hops++) {
    const response = await sendOnce(request, { ...options, credentials });
    const next = hops < MAX_REDIRECTS && redirected(request, response);
    if (!next || options.mayVisit?.(next.url) === false) return response;
    await response.body?.cancel();
    // Nor may another origin choose a request that is made in the user's name.
    if (next.url.origin !== request.url.origin) credentials = undefined;
    request = next;
  }
}
