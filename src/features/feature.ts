import type { Command } from "../command/command.ts";
import type { JobFeature } from "../job/feature.ts";
import type { AllSettings } from "../settings/index.ts";
import type { SettingTable } from "../settings/setting.ts";

/** One optional part of phi, in one folder. Whatever is large is loaded when it is first used. */
export interface Feature extends JobFeature {
  settings?: SettingTable;
  /** Each gets the declarations of all settings, to pick its flags from. */
  commands?: Readonly<Record<string, (table: AllSettings) => Promise<Command>>>;
  /** Hidden commands by which the binary runs a module as a child process. */
  subprocesses?: Readonly<Record<string, () => Promise<{ main(args: string[]): Promise<void> }>>>;
}
