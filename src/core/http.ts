export function isLoopback(url: string | URL): boolean {
  return /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}

/**
 * The `fetch` for all of phi and its SDKs. Bun's own gives up after about five silent minutes whatever the signal
 * says, and sends loopback requests to `HTTP_PROXY`.
 */
export function httpFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const direct = isLoopback(input instanceof Request ? input.url : input);
  return fetch(input, { ...init, timeout: false, ...(direct && { proxy: false }) });
}
