import { ProviderError } from "../../src/core/errors.ts";
import { isLoopback } from "../../src/util/http.ts";

/** Most first replies begin sooner, and their host is never probed. */
const PROBE_AFTER_MS = 1000;
/** Covers the system's first four tries at a connection. */
const PROBE_MS = 8000;

/** Origins that have been heard from. A later silence there is left to the idle timeout. */
const heard = new Set<string>();
const probes = new Map<string, Promise<void>>();

/** `fetch` takes its proxy from the process's environment, whatever the job's is. */
function usesProxy(url: URL): boolean {
  const { env } = process;
  return !isLoopback(url) && Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name) && env[name]);
}

/** Any outcome but silence will do, since the request meets a refusal or a missing address by itself. */
async function probe({ origin, hostname, port, protocol }: URL): Promise<void> {
  const { connect } = await import("node:net");
  const host = hostname.replace(/^\[|\]$/g, "");
  const socket = connect({ host, port: Number(port || (protocol === "https:" ? 443 : 80)) }).unref();
  const { promise: answered, resolve } = Promise.withResolvers<boolean>();
  using _patience = setTimeout(() => resolve(false), PROBE_MS).unref();
  for (const outcome of ["connect", "error"]) socket.on(outcome, () => resolve(true));
  if (await answered) heard.add(origin);
  socket.destroy();
  probes.delete(origin);
}

/**
 * Settles as the request does, unless its host drops packets, as a firewall does. `fetch` cannot tell that from a slow
 * model, and would wait for minutes; a bare connection can.
 */
export async function unlessDropped(address: string, responding: Promise<Response>): Promise<Response> {
  const url = new URL(address);
  const { origin } = url;
  if (heard.has(origin)) return responding;
  const { promise: dropped, reject } = Promise.withResolvers<never>();
  const check = async (): Promise<void> => {
    if (usesProxy(url)) return;
    await probes.getOrInsertComputed(origin, () => probe(url));
    if (heard.has(origin)) return;
    const message = `Cannot connect to ${origin}: it does not answer. Check the address, and any firewall on the way.`;
    reject(new ProviderError("unreachable", message, { retryable: false }));
  };
  using _timer = setTimeout(() => void check(), PROBE_AFTER_MS);
  const response = await Promise.race([responding, dropped]);
  heard.add(origin);
  return response;
}
