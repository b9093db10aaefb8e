import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { Agent } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { type PrepareRequestFunctionOpts, type PrepareRequestFunctionResult, RequestError, Server } from "proxy-chain";
import { once } from "../../util/async.ts";
import { orUndefined } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import type { Refusal } from "../sandbox/refusal.ts";
import { type Destination, hasHost, type HostPattern, normalizeHost, readHost } from "./hosts.ts";
import { upstreamFor } from "./upstream.ts";

/** Loopback, link-local, private and other addresses that are not on the internet. IPv4's cover their IPv6 forms. */
const NOT_PUBLIC = `
  0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15
  224.0.0.0/3 ::/96 64:ff9b:1::/48 fc00::/7 fe80::/9 ff00::/8`;

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");

const notPublic = once(() => {
  const list = new BlockList();
  for (const subnet of NOT_PUBLIC.trim().split(/\s+/)) {
    const [network = "", bits] = subnet.split("/");
    list.addSubnet(network, Number(bits), familyOf(network));
    // As a NAT64 gateway would have it.
    if (isIP(network) === 4) list.addSubnet(`64:ff9b::${network}`, 96 + Number(bits), "ipv6");
  }
  return list;
});

/** This machine's own addresses count too, as its services answer there. */
export function isPrivate(address: string): boolean {
  const own = new BlockList();
  for (const one of Object.values(orUndefined(networkInterfaces) ?? {}).flat()) {
    if (one) own.addAddress(one.address, familyOf(one.address));
  }
  return [notPublic(), own].some((list) => list.check(address, familyOf(address)));
}

/** The connection goes to the addresses that were judged, as a second look-up could give others. */
function answerWith(addresses: LookupAddress[]): PrepareRequestFunctionResult["dnsLookup"] {
  const answer = (_host: string, { all }: { all?: boolean }, done: (...result: unknown[]) => void): void =>
    process.nextTick(done, null, ...(all ? [addresses] : [addresses[0]?.address, addresses[0]?.family]));
  return answer as PrepareRequestFunctionResult["dnsLookup"];
}

export interface ProxyOptions {
  hosts: readonly HostPattern[];
  /** The whole environment, which may name the user's own proxy. */
  env: Env;
  onRefusal: (refusal: Refusal) => void;
}

/** An HTTP proxy to the allowed hosts. It does not look inside a tunnel. */
export class HostProxy {
  readonly #options: ProxyOptions;
  readonly #server = new Server({ authRealm: "phi", prepareRequestFunction: (request) => this.#prepare(request) });
  readonly #agent = new Agent({ keepAlive: true });

  constructor(options: ProxyOptions) {
    this.#options = options;
  }

  accept(socket: Socket): void {
    this.#server.server.emit("connection", socket);
  }

  close(): void {
    this.#agent.destroy();
  }

  async #prepare({
    hostname,
    port,
    isHttp,
    request,
  }: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> {
    const { hosts, env } = this.#options;
    const destination = { host: normalizeHost(hostname) ?? "", port };
    this.#assertAllowed(destination);
    // A server that has many sites goes by this header.
    if (isHttp && request.headers.host) this.#assertAllowed({ host: readHost(request.headers.host)?.host ?? "", port });

    const { host } = destination;
    const upstreamProxyUrl = upstreamFor(env, destination, isHttp ? "http" : "https");
    // Behind a proxy, only that may be able to resolve the name.
    const found = isIP(host) ? [] : await lookup(host, { all: true }).catch(() => []);
    const isOpen = ({ address }: LookupAddress): boolean =>
      !isPrivate(address) || hasHost(hosts, { host: normalizeHost(address) ?? "", port });
    const [open, closed] = [found.filter(isOpen), found.find((one) => !isOpen(one))];
    // Which of the addresses the user's proxy would take is not known.
    if (closed && (upstreamProxyUrl || open.length === 0)) {
      const { address } = closed;
      this.#refuse(
        { kind: "private", host, address: `${isIP(address) === 6 ? `[${address}]` : address}:${port}` },
        `${host} is at the private address ${address}`,
      );
    }
    if (upstreamProxyUrl) return { upstreamProxyUrl, httpAgent: this.#agent };
    if (open.length === 0 && !isIP(host)) throw new RequestError(`Cannot resolve ${host}.\n`, 502);
    return { httpAgent: this.#agent, dnsLookup: answerWith(open) };
  }

  #assertAllowed({ host, port }: Destination): void {
    const { hosts } = this.#options;
    if (hasHost(hosts, { host, port })) return;
    const named = hasHost(hosts, { host }) ? `${host}:${port}` : host;
    this.#refuse({ kind: "host", host: named, direct: false }, `${named} is not among the allowed hosts`);
  }

  #refuse(refusal: Refusal, reason: string): never {
    this.#options.onRefusal(refusal);
    throw new RequestError(`Refused by phi's sandbox: ${reason}.\n`, 403);
  }
}
