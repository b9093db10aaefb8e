import { existsSync } from "node:fs";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { findProgram } from "../../util/paths.ts";
import { landlockAbi } from "../../workspace/kernel.ts";
import type { WorkspaceRoot } from "../permissions/filesystem-policy.ts";
import type { SandboxKind } from "./profile.ts";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

/** A sandbox that is worth trying. */
export interface SandboxBackend {
  kind: SandboxKind;
  /** The program that sets it up, if it has one. */
  program?: string;
  /** Uses no ability of a later Landlock than this, as on an older kernel. */
  maxAbi?: number;
}

/** What `PHI_SANDBOX` asks for. */
function choiceOf({ env }: WorkspaceRoot): { kind?: string; maxAbi?: number } {
  if (!env.PHI_SANDBOX) return {};
  const [, kind, abi] = /^(bubblewrap|landlock|sandbox-exec|none)(?::([1-9]\d?))?$/.exec(env.PHI_SANDBOX) ?? [];
  if (!kind) {
    throw new UsageError(`PHI_SANDBOX is ${env.PHI_SANDBOX}. Set it to bubblewrap, landlock or none, or unset it.`);
  }
  return { kind, maxAbi: abi ? Number(abi) : undefined };
}

/** The sandboxes that may work here, the best first. */
export function backendsFor(place: WorkspaceRoot): SandboxBackend[] {
  const { kind, maxAbi } = choiceOf(place);
  const found: SandboxBackend[] = [];
  if (process.platform === "darwin" && existsSync(SANDBOX_EXEC)) {
    found.push({ kind: "sandbox-exec", program: SANDBOX_EXEC });
  }
  if (process.platform === "linux") {
    const program = findProgram("bwrap", place);
    if (program) found.push({ kind: "bubblewrap", program, maxAbi });
    found.push({ kind: "landlock", maxAbi });
  }
  return found.filter((backend) => !kind || backend.kind === kind);
}

function works({ kind, program = "" }: SandboxBackend): boolean {
  if (kind === "landlock") return landlockAbi() > 0;
  if (kind === "sandbox-exec") return true;
  const trial = [program, ..."--ro-bind / / --unshare-pid --unshare-net --proc /proc /bin/sh -c :".split(" ")];
  return orUndefined(() => Bun.spawnSync(trial, { env: {}, stdio: ["ignore", "ignore", "ignore"] }).success) ?? false;
}

/** Landlock is asked first, as that takes one system call. */
export function hasSandbox(place: WorkspaceRoot): boolean {
  return backendsFor(place).toReversed().some(works);
}
