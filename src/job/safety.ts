import { createSafety, type Safety } from "../safety/index.ts";
import type { JobSetup, Site } from "./feature.ts";

export interface SafetySetup extends Pick<JobSetup, "settings" | "host"> {
  /** The models' keys and headers. */
  secrets: readonly string[];
}

export function safetyIn({ cwd, tempDir }: Site, { settings, host, secrets }: SafetySetup): Safety {
  const { mode, network, allowPorts, allow, deny, addDirs, passEnv } = settings;
  const rules = { mode, network, allowPorts, allow, deny, addDirs, passEnv };
  const safety = createSafety({ ...rules, cwd, tempDir, env: host.env, approve: host.person?.approve });
  for (const secret of secrets) safety.addSecret(secret);
  return safety;
}
