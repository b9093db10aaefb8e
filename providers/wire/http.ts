import { ProviderError } from "../../src/core/errors.ts";
import type { ModelConfig } from "../../src/core/provider.ts";
import { LONGEST_TIMER_MS } from "../../src/util/async.ts";
import { httpFetch, readUpTo } from "../../src/util/http.ts";
import { decodeText } from "../../src/util/text.ts";
import { isObject, type JsonObject } from "../../src/util/types.ts";
import { VERSION } from "../../src/util/version.ts";
import { compatOf } from "../compat.ts";
import { connectionError, parseOrKeep, vendorError } from "./errors.ts";
import { unlessDropped } from "./reachability.ts";

const MAX_ERROR_BYTES = 64 * 1024;
const SDK_HEADERS = /^(accept|content-type|x-goog-api-client|x-stainless-.*)$/;

export const GOOGLE_KEY_HEADER = "x-goog-api-key";

/** The loop does the retrying and timing, and `Target.headers` has the real key: an SDK only insists on having one. */
export const SDK_OPTIONS = { apiKey: "unused", maxRetries: 0, timeout: LONGEST_TIMER_MS, logLevel: "off" } as const;

export type Fetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface Target {
  model: ModelConfig;
  headers: Record<string, string>;
  signal: AbortSignal;
}

/**
 * The key's header, then the model's own. `keyHeader` is where the protocol takes a lasting key; a token from a
 * credential source is a bearer token.
 */
export function headersFor(model: ModelConfig, keyHeader: string = "bearer"): Record<string, string> {
  const { auth = model.credentials ? "bearer" : keyHeader } = compatOf(model);
  const entries = Object.entries(model.headers ?? {});
  if (model.apiKey && auth !== "none") {
    entries.unshift(auth === "bearer" ? ["authorization", `Bearer ${model.apiKey}`] : [auth, model.apiKey]);
  }
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), value]));
}

function merged(base: object, extra: JsonObject): JsonObject {
  const result: JsonObject = { ...base };
  for (const [key, value] of Object.entries(extra)) {
    const own = result[key];
    result[key] = isObject(own) && isObject(value) ? merged(own, value) : value;
  }
  return result;
}

/** The config's `extraBody` may add any field, so the result is only as typed as the part that phi built. */
export function withExtraBody<Body extends object>(body: Body, model: ModelConfig): Body {
  return merged(body, compatOf(model).extraBody ?? {}) as Body;
}

/** Sends a request, and returns the response only if it is a success. */
export async function post(url: string, payload: RequestInit["body"], target: Target): Promise<Response> {
  const { model, signal } = target;
  const sent = { "user-agent": `phi/${VERSION}`, ...target.headers };
  let response: Response;
  try {
    // A redirect would carry the key's header to whatever host it names.
    const init: RequestInit = { method: "POST", body: payload, headers: sent, redirect: "manual", signal };
    response = await unlessDropped(url, (model.fetch ?? httpFetch)(url, init));
  } catch (error) {
    signal.throwIfAborted();
    throw error instanceof ProviderError ? error : connectionError(url, error);
  }
  if (response.ok) return response;
  const { status, headers } = response;
  // If the body breaks off, the status says enough.
  const body = parseOrKeep(await readUpTo(response, MAX_ERROR_BYTES).then(decodeText, () => ""));
  signal.throwIfAborted();
  const location = status < 400 && headers.get("location");
  if (!location) throw vendorError({ provider: model.provider, status, headers, body });
  const message = `${model.provider} redirects to ${location}. If you trust that address, make it the base URL.`;
  throw new ProviderError("invalid_request", message, { status });
}

/**
 * Has an SDK send a request through `post`, and returns the response unread: the SDKs' readers are slow, and each fails
 * in its own way. Of an SDK's headers only those that describe it are sent, since it takes others from the process's
 * environment, whichever backend it is talking to.
 */
export async function sendWith(call: (fetch: Fetch) => PromiseLike<unknown>, target: Target): Promise<Response> {
  let sent!: Promise<Response>;
  const fetch: Fetch = (url, init) => {
    const described = [...new Headers(init?.headers)].filter(([name]) => SDK_HEADERS.test(name));
    const headers = { ...Object.fromEntries(described), ...target.headers };
    return (sent = post(url instanceof Request ? url.url : url.toString(), init?.body, { ...target, headers }));
  };
  try {
    await call(fetch);
  } catch (error) {
    // The SDK wraps what `post` throws, which is already classified.
    await sent;
    throw error;
  }
  return sent;
}
