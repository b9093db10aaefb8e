import { orUndefined, UsageError } from "../../util/errors.ts";
import type { PortRange } from "../sandbox/profile.ts";

export const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"];

/** A value of `--allow-host`. */
export interface HostPattern {
  /** In lower case, and an IPv6 address without its brackets. */
  host: string;
  /** Whether it stands for the subdomains of `host`, and not for `host` itself. */
  subdomains: boolean;
  /** Absent for any. */
  port?: number;
}

export interface Destination {
  host: string;
  port: number;
}

/** One spelling for each host: `EXAMPLE.com.` is `example.com`, and `0x7f.1` is `127.0.0.1`. */
export function normalizeHost(host: string): string | undefined {
  const bracketed = host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;
  return orUndefined(() => new URL(`http://${bracketed}`).hostname.replace(/^\[|[\].]$/g, ""));
}

/** Nothing if the text is no host. */
export function readHost(text: string): HostPattern | undefined {
  const [, star, name = "", port] =
    /^(\*\.)?([\p{L}\p{N}_][\p{L}\p{N}_.-]*|\[[\da-f:.]+\])(?::(\d+))?$/iu.exec(text.trim()) ??
    /^()([\da-f]*:[\da-f:.]+)$/i.exec(text.trim()) ??
    [];
  const host = normalizeHost(name);
  if (!host || (port && !(Number(port) >= 1 && Number(port) <= 65_535))) return undefined;
  return { host, subdomains: !!star, port: port ? Number(port) : undefined };
}

export function parseHost(text: string): HostPattern {
  const pattern = readHost(text);
  if (pattern) return pattern;
  throw new UsageError(
    `--allow-host takes one host, such as pypi.org, *.example.com or 10.0.0.5:8080, not ${JSON.stringify(text)}.`,
  );
}

/** Without a `port`, says whether any port of the host is named. */
export function hasHost(patterns: readonly HostPattern[], { host, port }: { host: string; port?: number }): boolean {
  return patterns.some(
    (pattern) =>
      (pattern.subdomains ? host.endsWith(`.${pattern.host}`) : host === pattern.host) &&
      (pattern.port === undefined || port === undefined || pattern.port === port),
  );
}

/** Clients go around the proxy to reach this machine, so a host that names it opens its ports too. */
export function loopbackPorts(patterns: readonly HostPattern[]): PortRange[] {
  return patterns
    .filter(({ host, subdomains }) => !subdomains && LOOPBACK_NAMES.includes(host))
    .map(({ port }) => [port ?? 1, port ?? 65_535]);
}
