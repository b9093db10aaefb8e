import type { Notice } from "../core/events.ts";
import type { Person } from "../core/person.ts";
import type { Env } from "../util/types.ts";
import type { CORE_SETTINGS } from "./core.ts";
import type { Policy } from "./policy.ts";
import type { Project } from "./project.ts";
import type { Values } from "./setting.ts";

/** Each feature adds its own table here, by declaration merging. */
export interface DeclaredSettings extends Readonly<typeof CORE_SETTINGS> {}

export type AllSettings = Readonly<DeclaredSettings>;

/** What flags, the environment or one config file say. */
export type SettingsLayer = Partial<Values<AllSettings>>;

/** All layers merged, with every path absolute. Plain data, which any number of jobs can share. */
export interface Settings extends Values<AllSettings> {
  cwd: string;
  project: Project;
  /** The files that were read, weakest first. */
  configFiles: readonly string[];
  /** The ceilings that no other setting lifts. */
  policies?: readonly Policy[];
  /** The deny rules of other agents' settings. Unlike `deny`, they may name tools that phi lacks. */
  inheritedDeny?: readonly string[];
}

/** What loading the settings needs of the program. */
export interface SettingsSource {
  env: Env;
  cwd: string;
  /** The declarations of all settings. */
  table: AllSettings;
  /** For what comes up outside a run; within one, notices are events. */
  notice(notice: Notice): void;
  signal?: AbortSignal;
  person?: Person;
}
