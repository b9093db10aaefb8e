import { landlockAbi, requireCall, systemCall } from "../../workspace/kernel.ts";
import type { SandboxBackend } from "./backends.ts";
import { applyLandlock, LANDLOCK_SINCE } from "./landlock.ts";
import type { Profile } from "./profile.ts";
import { applySeccomp } from "./seccomp.ts";

const [PR_SET_DUMPABLE, PR_SET_NAME, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS] = [4, 15, 36, 38];
const CAPABILITIES_VERSION = 0x2008_0522;
/** CAP_DAC_OVERRIDE and CAP_FOWNER: in a container, root often works on a checkout that another user owns. */
const KEPT_CAPABILITIES = (1 << 1) | (1 << 3);

/** With the others, root could read any process's environment, and undo the mounts. */
function dropCapabilities(): void {
  const header = Uint32Array.of(CAPABILITIES_VERSION, 0);
  const sets = new Uint32Array(6);
  requireCall("capget", header, sets);
  const kept = (sets[1] ?? 0) & KEPT_CAPABILITIES;
  requireCall("capset", header, Uint32Array.of(kept, kept, 0, 0, 0, 0));
}

/**
 * Confines the helper on Linux. It holds for the calling thread and what that starts, not for Bun's other threads, so
 * the helper must open files synchronously.
 */
export function confine({ kind, maxAbi = Infinity }: SandboxBackend, { rules, network, ports }: Profile): void {
  const abi = Math.min(landlockAbi(), maxAbi);
  const alone = kind === "landlock";
  const byPort = alone && !network && ports.length > 0;
  if (byPort && abi < LANDLOCK_SINCE.ports) {
    throw new Error("--allow-port needs Linux 6.7 or bubblewrap. Install bubblewrap, or pass --network");
  }
  const unixSockets = abi >= LANDLOCK_SINCE.unixSockets;

  // Or it would be named after the descriptor that it was started from.
  systemCall("prctl", PR_SET_NAME, Buffer.from("phi-sandbox\0"));
  // Commands run as the same user, and must not trace the helper or reach its channel through /proc.
  requireCall("prctl", PR_SET_DUMPABLE, 0);
  requireCall("prctl", PR_SET_CHILD_SUBREAPER, 1);
  requireCall("prctl", PR_SET_NO_NEW_PRIVS, 1);
  if (alone || unixSockets) applyLandlock({ abi, rules: alone ? rules : undefined, ports: byPort ? ports : undefined });
  dropCapabilities();
  applySeccomp({
    internet: network || !alone ? "all" : byPort ? "tcp" : "none",
    unixSockets,
    truncation: !alone || abi >= LANDLOCK_SINCE.truncation,
    // So that a careless `pkill` ends neither the helper nor phi.
    unkillable: alone ? [process.pid, -process.pid, process.ppid, -1] : [],
  });
}
