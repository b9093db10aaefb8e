import type { JobHost } from "../job/host.ts";
import type { Settings, SettingsLayer } from "../job/settings/index.ts";
import { loadSettings } from "../job/settings/load.ts";
import type { Cli } from "./cli.ts";
import { checkOutputFile } from "./output-file.ts";

/** Loads the settings and moves into their directory, where some extensions look for their parent. */
export async function enterSettings(cli: Cli, flags: SettingsLayer, host: JobHost = cli.host()): Promise<Settings> {
  const settings = await loadSettings(flags, host);
  for (const path of [settings.result, settings.patch, settings.report]) if (path) checkOutputFile(path);
  cli.quiet = settings.quiet;
  process.chdir(settings.cwd);
  return settings;
}
