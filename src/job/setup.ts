import { UsageError } from "../util/errors.ts";
import { lastLines } from "../util/text.ts";
import type { CopyPlace } from "./work/copy-place.ts";
import type { CopySetup } from "./working-copy.ts";

/**
 * The command is the user's but runs the checkout's code, so it is confined. What it starts lasts as long as the job,
 * as does its temporary folder, which is returned.
 */
export async function runSetup(command: string, { place, localize }: CopyPlace, job: CopySetup): Promise<string> {
  const { settings, environment, signal } = job;
  const mode = settings.mode === "full" ? "full" : "workspace";
  const unset = settings.setupEnv.find((name) => environment.env[name] === undefined);
  if (unset) throw new UsageError(`--setup-env names ${unset}, which is not set.`);
  const passEnv = [...settings.passEnv, ...settings.setupEnv];
  // Hosts that were named are all that it needs.
  const network = settings.network || settings.allowHosts.length === 0;
  const safety = job.safetyFor({ ...place, mode, network, passEnv, sharesLoopback: settings.allowPorts.length > 0 });
  const { workspace } = safety;
  environment.notice({ level: "info", message: safety.mask(`Setting up: ${command}`) });
  const { exitCode, output, notes = [] } = await workspace.exec({ command: localize?.(command) ?? command, signal });
  signal.throwIfAborted();
  if (exitCode === 0) return workspace.tempDir();
  environment.notice({ level: "warning", message: safety.mask([lastLines(output), ...notes].join("\n")) });
  throw new UsageError(`--setup failed with exit ${exitCode}.`);
}
