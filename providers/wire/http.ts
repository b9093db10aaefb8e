import { ProviderError } from "../../src/core/errors.ts";
import { httpFetch, readUpTo } from "../../src/core/http.ts";
import type { ModelConfig } from "../../src/core/provider.ts";
import { decodeText } from "../../src/core/text.ts";
import { isObject, type JsonObject } from "../../src/core/types.ts";
import { compatOf } from "../compat.ts";
import { connectionError, parseOrKeep, vendorError } from "./errors.ts";
import { unlessDropped } from "./reachability.ts";

const MAX_ERROR_BYTES = 64 * 1024;
const SDK_HEADERS = /^(accept|content-type|user-agent|x-goog-api-client|x-stainless-.*)$/;

/** For an SDK that insists on a key. It is never sent. */
export const NO_KEY = "unused";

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

export function withExtraBody(body: object, model: ModelConfig): JsonObject {
  return merged(body, compatOf(model).extraBody ?? {});
}

/** Sends a request, and returns the response only if it is a success. */
export async function post(url: string, payload: RequestInit["body"], target: Target): Promise<Response> {
  const { model, signal } = target;
  let response: Response;
  try {
    // A redirect would carry the key's header to whatever host it names.
    const init: RequestInit = { method: "POST", body: payload, headers: target.headers, redirect: "manual", signal };
    response = await unlessDropped(url, httpFetch(url, init));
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
 * Has an SDK build and send a request, and keeps the response from it. The SDKs' readers are slow, each fails in its
 * own way, and each has a timer that would cut off a slow model. Of an SDK's headers only those that describe it are
 * sent: the rest it takes from the process's environment, whichever backend it is talking to.
 */
export function postWith(sdkCall: (fetch: Fetch) => PromiseLike<unknown>, target: Target): Promise<Response> {
  const { promise, resolve, reject } = Promise.withResolvers<Response>();
  const fetch: Fetch = (url, init) => {
    const described = [...new Headers(init?.headers)].filter(([name]) => SDK_HEADERS.test(name));
    const headers = { ...Object.fromEntries(described), ...target.headers };
    resolve(post(url instanceof Request ? url.url : url.toString(), init?.body, { ...target, headers }));
    return Promise.resolve(new Response(""));
  };
  sdkCall(fetch).then(undefined, reject);
  return promise;
}
