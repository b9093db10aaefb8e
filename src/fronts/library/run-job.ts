import type { EventListener, Notice } from "../../core/events.ts";
import type { Prompt } from "../../core/messages.ts";
import type { JobResult } from "../../job/result.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import type { SettingTable } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";

/** The flags of `phi run`, by their keys in the config. */
export interface RunJobOptions extends Omit<SettingsLayer, "timeout" | "idleTimeout"> {
  /** A duration such as `10m`. */
  timeout?: string;
  idleTimeout?: string;
  /** `process.env` by default. */
  env?: Env;
  /** Cancels the job. Its work so far is saved all the same. */
  signal?: AbortSignal;
  onEvent?: EventListener;
  /** For what comes up outside a run, such as how each try has ended. */
  onNotice?: (notice: Notice) => void;
}

export interface RunJobResult extends JobResult {
  /** The patch itself, if one was made and is not empty. */
  patchBytes?: Uint8Array;
}

/**
 * Runs a whole job as `phi run` does, with the user's config, verification, patches and tries. It throws for options
 * that are not valid; any other failure is a result with an `exitCode`.
 */
export async function runJob(prompt: Prompt, options: RunJobOptions = {}): Promise<RunJobResult> {
  // A program that only uses `Agent` should not wait for these to load.
  const [{ FEATURES, SETTINGS }, { checkValue }, { loadSettings }, job] = await Promise.all([
    import("../../features/index.ts"),
    import("../../settings/setting.ts"),
    import("../../settings/load.ts"),
    import("../../job/run-job.ts"),
  ]);
  const { env = process.env, signal, onEvent, onNotice = (): void => {}, ...given } = options;
  const table: SettingTable = SETTINGS;
  const flags = Object.entries(given).flatMap(([key, value]): [string, unknown][] => {
    const setting = Object.hasOwn(table, key) ? table[key] : undefined;
    if (!setting) throw new UsageError(`runJob has no option ${key}.`);
    return value === undefined ? [] : [[key, checkValue(setting, value, key)]];
  });
  const source = { env, cwd: process.cwd(), table: SETTINGS, signal, notice: onNotice };
  const settings = await loadSettings(Object.fromEntries(flags), source);
  const environment = { ...source, features: FEATURES, renderer: onEvent && { onEvent } };
  const { result, patch } = await job.runJob(settings, prompt, environment);
  return { ...result, patchBytes: patch };
}
