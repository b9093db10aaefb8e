import { formatBytes } from "./text.ts";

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

/** Stops reading once it has more than `maxBytes`, so a longer result means that the body may go on. */
export async function readUpTo({ body }: Response, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
  }
  return Buffer.concat(chunks);
}

/** The whole body, or an error that reads on from "Cannot download it:". */
export async function readWhole(response: Response, maxBytes: number): Promise<Buffer> {
  const bytes = await readUpTo(response, maxBytes);
  if (bytes.length > maxBytes) throw new Error(`it is larger than ${formatBytes(maxBytes)}`);
  return bytes;
}
