import { smallText } from "../../util/paths.ts";
import { landlockAbi, requireCall, systemCall } from "../../workspace/kernel.ts";
import type { SandboxBackend } from "./backends.ts";
import { dropCapabilities } from "./capabilities.ts";
import { type Filter, rulesOf } from "./filter.ts";
import { applyLandlock, LANDLOCK_SINCE } from "./landlock.ts";
import { networkViewOf, type Profile } from "./profile.ts";
import { applySeccomp, applySupervisedSeccomp } from "./seccomp.ts";
import { canCopyDescriptors } from "./supervisor/descriptors.ts";
import type { Supervisor } from "./supervisor/index.ts";
import { diagnosticSocket } from "./supervisor/listeners.ts";

const [PR_SET_DUMPABLE, PR_SET_NAME, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS] = [4, 15, 36, 38];

/** From 2 up, Yama keeps even a parent from reading a process's memory. */
function mayReadChildren(): boolean {
  return !(Number(smallText("/proc/sys/kernel/yama/ptrace_scope")) >= 2);
}

/**
 * Confines the helper on Linux, and says whether the supervisor could take up its work. The confinement holds for the
 * calling thread and what that starts, not for Bun's other threads, so the helper must open files synchronously.
 */
export function confine(
  { kind, maxAbi = Infinity }: SandboxBackend,
  profile: Profile,
  supervisor: Supervisor,
): boolean {
  const abi = Math.min(landlockAbi(), maxAbi);
  const alone = kind === "landlock";
  const filter: Filter = {
    abi,
    alone,
    network: networkViewOf(kind, profile),
    copiesDescriptors: canCopyDescriptors(),
  };

  diagnosticSocket();
  // Or it would be named after the descriptor that it was started from.
  systemCall("prctl", PR_SET_NAME, Buffer.from("phi-sandbox\0"));
  // Commands run as the same user, and must not trace the helper or reach its channel through /proc.
  requireCall("prctl", PR_SET_DUMPABLE, 0);
  requireCall("prctl", PR_SET_CHILD_SUBREAPER, 1);
  requireCall("prctl", PR_SET_NO_NEW_PRIVS, 1);
  if (alone || abi >= LANDLOCK_SINCE.unixSockets) applyLandlock({ abi, rules: alone ? profile.rules : undefined });
  dropCapabilities();

  const listener = mayReadChildren() ? applySupervisedSeccomp(rulesOf(filter, { supervised: true })) : undefined;
  if (listener === undefined && (alone || filter.network === "shared")) {
    const purpose = alone ? "under Landlock" : "to share this machine's ports";
    throw new Error(`phi may not supervise system calls here, which it must do ${purpose}`);
  }
  if (listener === undefined) applySeccomp(rulesOf(filter, { supervised: false }));
  else supervisor.start({ ...filter, listener, rules: profile.rules, ports: profile.ports });
  return listener !== undefined;
}
