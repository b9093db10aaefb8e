import { createSafety, type Safety } from "../safety/index.ts";
import type { JobHost } from "./host.ts";
import type { Settings } from "./settings/index.ts";

export function safetyIn(cwd: string, settings: Settings, { env, person }: JobHost): Safety {
  const { mode, network, allowPorts, allow, deny, addDirs, passEnv } = settings;
  return createSafety({ cwd, env, mode, network, allowPorts, allow, deny, addDirs, passEnv, approve: person?.approve });
}
