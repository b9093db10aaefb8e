import { UsageError } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import type { HostPattern } from "../network/hosts.ts";
import type { PathRule } from "../permissions/filesystem-policy.ts";

export type SandboxKind = "bubblewrap" | "landlock" | "sandbox-exec";

/** Both ends included. */
export type PortRange = readonly [first: number, last: number];

/** What commands may do. What no rule covers is read-only. */
export interface Profile {
  cwd: string;
  env: Env;
  tempDir: string;
  /** Outer ones first. */
  rules: PathRule[];
  network: boolean;
  ports: readonly PortRange[];
  /** Reached through the proxy. */
  hosts: readonly HostPattern[];
  /** Puts the commands' servers on the machine's loopback even where they could have their own. */
  sharesLoopback?: boolean;
}

/** `private` is a loopback of the sandbox's own. `shared` is the machine's, of which commands may use only their part. */
export type NetworkView = "open" | "private" | "shared";

export function networkViewOf(kind: SandboxKind, { network, sharesLoopback }: Profile): NetworkView {
  if (network) return "open";
  return kind === "bubblewrap" && !sharesLoopback ? "private" : "shared";
}

export function hasPort(ranges: readonly PortRange[], port: number): boolean {
  return ranges.some(([first, last]) => first <= port && port <= last);
}

export function parsePorts(text: string): PortRange {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text.trim()) ?? [];
  const range = [Number(first), Number(last)] as const;
  if (range[0] >= 1 && range[0] <= range[1] && range[1] <= 65_535) return range;
  throw new UsageError(`--allow-port takes a port or a range, such as 5432 or 8000-8010, not ${JSON.stringify(text)}.`);
}
