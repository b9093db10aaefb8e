import { requireCall } from "../../workspace/kernel.ts";

const CAPABILITIES_VERSION = 0x2008_0522;
/** CAP_DAC_OVERRIDE and CAP_FOWNER: in a container, root often works on a checkout that another user owns. */
const KEPT_CAPABILITIES = (1 << 1) | (1 << 3);

/** Of this thread. With the others, root could read any process's environment, and undo the mounts. */
export function dropCapabilities(): void {
  const header = Uint32Array.of(CAPABILITIES_VERSION, 0);
  const sets = new Uint32Array(6);
  requireCall("capget", header, sets);
  const kept = (sets[1] ?? 0) & KEPT_CAPABILITIES;
  requireCall("capset", header, Uint32Array.of(kept, kept, 0, 0, 0, 0));
}
