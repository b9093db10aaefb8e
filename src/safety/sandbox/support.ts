import { existsSync } from "node:fs";
import { UsageError } from "../../core/errors.ts";
import { findProgram, ifPresent } from "../../workspace/paths.ts";
import type { Place } from "../zones.ts";
import { landlockAbi } from "../../workspace/kernel.ts";
import type { SandboxKind } from "./profile.ts";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

/** A sandbox that is worth trying. */
export interface Candidate {
  kind: SandboxKind;
  /** The program that sets it up, if it has one. */
  program?: string;
  /** Uses no ability of a later Landlock than this, as on an older kernel. */
  maxAbi?: number;
}

/** What `PHI_SANDBOX` asks for. */
function choiceOf({ env }: Place): { kind?: string; maxAbi?: number } {
  if (!env.PHI_SANDBOX) return {};
  const [, kind, abi] = /^(bubblewrap|landlock|sandbox-exec|none)(?::([1-9]\d?))?$/.exec(env.PHI_SANDBOX) ?? [];
  if (!kind) {
    throw new UsageError(`PHI_SANDBOX is ${env.PHI_SANDBOX}. Set it to bubblewrap, landlock or none, or unset it.`);
  }
  return { kind, maxAbi: abi ? Number(abi) : undefined };
}

/** The sandboxes that may work here, the best first. */
export function candidatesFor(place: Place): Candidate[] {
  const { kind, maxAbi } = choiceOf(place);
  const found: Candidate[] = [];
  if (process.platform === "darwin" && existsSync(SANDBOX_EXEC)) {
    found.push({ kind: "sandbox-exec", program: SANDBOX_EXEC });
  }
  if (process.platform === "linux") {
    const program = findProgram("bwrap", place);
    if (program) found.push({ kind: "bubblewrap", program, maxAbi });
    found.push({ kind: "landlock", maxAbi });
  }
  return found.filter((candidate) => !kind || candidate.kind === kind);
}

function works({ kind, program = "" }: Candidate): boolean {
  if (kind === "landlock") return landlockAbi() > 0;
  if (kind === "sandbox-exec") return true;
  const trial = [program, ..."--ro-bind / / --unshare-pid --unshare-net --proc /proc /bin/sh -c :".split(" ")];
  return ifPresent(() => Bun.spawnSync(trial, { env: {}, stdio: ["ignore", "ignore", "ignore"] }).success) ?? false;
}

/** Landlock is asked first, as that takes one system call. */
export function hasSandbox(place: Place): boolean {
  return candidatesFor(place).toReversed().some(works);
}
