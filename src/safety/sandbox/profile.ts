import { UsageError } from "../../core/errors.ts";
import type { Env } from "../../core/types.ts";

export type SandboxKind = "bubblewrap" | "landlock" | "sandbox-exec";

/** Both ends included. */
export type PortRange = readonly [first: number, last: number];

/** A real path and all beneath it, but for deeper areas. */
export interface Area {
  path: string;
  /** `kept` is read-only where the sandbox can do that, and `concealed` is empty where it can do that. */
  access: "none" | "concealed" | "read" | "write" | "kept";
}

/** What commands may do. What is in no area is read-only. */
export interface Profile {
  cwd: string;
  env: Env;
  tempDir: string;
  /** Outer ones first. */
  areas: Area[];
  network: boolean;
  ports: readonly PortRange[];
}

export function parsePorts(text: string): PortRange {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text.trim()) ?? [];
  const range = [Number(first), Number(last)] as const;
  if (range[0] >= 1 && range[0] <= range[1] && range[1] <= 65_535) return range;
  throw new UsageError(`--allow-port takes a port or a range, such as 5432 or 8000-8010, not ${JSON.stringify(text)}.`);
}
