import { SETTINGS } from "../../features/index.ts";
import { readAnswerSchema } from "../../features/schema/answer-schema.ts";
import { jobTools } from "../../job/tools.ts";
import { allowsFileWrites } from "../../safety/permissions/other-spellings.ts";
import { MODES } from "../../safety/permissions/permission-rules.ts";
import { settingsForModel } from "../../settings/endpoint.ts";
import type { Settings, SettingsLayer } from "../../settings/index.ts";
import { confineTo, hasTrait } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import { type Task, TASK_SETTINGS, type TaskSettings } from "./task.ts";

type ListKey = keyof { [Key in keyof SettingsLayer as Settings[Key] extends readonly string[] ? Key : never]: never };

/** The lists in which every item permits something, and those in which every item forbids something. */
const GRANTS = TASK_SETTINGS.filter((key) => SETTINGS[key].task === "subset") as ListKey[];
const RESTRICTIONS = TASK_SETTINGS.filter((key) => SETTINGS[key].task === "add") as ListKey[];

type Lists = Partial<Record<ListKey, readonly string[]>>;

/** A task's restrictions come on top of the batch's. */
export function addedRestrictions(batch: Settings, task: Lists): Lists {
  const added = (key: ListKey): string[] => (task[key] ?? []).filter((item) => !lifts(item, batch[key]));
  return Object.fromEntries(RESTRICTIONS.map((key) => [key, [...batch[key], ...added(key)]]));
}

/** `!PATTERN` makes an exception, which a task may make only to a list that is all its own. */
function lifts(item: string, batchItems: readonly string[]): boolean {
  return item.startsWith("!") && batchItems.length > 0 && !batchItems.includes(item);
}

/** Names such as `default` are spelt out. */
function toolNames(settings: Settings, tools: Settings["tools"]): string[] {
  return jobTools({ ...settings, tools }).tools.map(({ name }) => name);
}

/** Of what a task asks for, the part that `ceiling` permits too. */
function narrowed(ceiling: Settings, asked: TaskSettings): TaskSettings {
  const { mode = ceiling.mode, network = ceiling.network } = asked;
  const settings: TaskSettings = {
    mode: MODES.indexOf(mode) < MODES.indexOf(ceiling.mode) ? mode : ceiling.mode,
    network: network && ceiling.network,
    ...addedRestrictions(ceiling, asked),
  };
  for (const key of GRANTS) settings[key] = asked[key]?.filter((item) => ceiling[key].includes(item)) ?? ceiling[key];
  if (!asked.tools) return settings;
  const offered = toolNames(ceiling, ceiling.tools);
  return { ...settings, tools: toolNames(ceiling, asked.tools).filter((name) => offered.includes(name)) };
}

/** Running the task would be safe all the same, but it would not get what it was written to expect. */
export function refuseWidening(ceiling: Settings, { settings }: Task): void {
  const given = narrowed(ceiling, settings);
  const asked = { ...settings, tools: settings.tools && toolNames(ceiling, settings.tools) };
  for (const key of ["mode", "network", "tools", ...GRANTS, ...RESTRICTIONS] as const) {
    const refused = [asked[key] ?? []].flat().find((item) => ![given[key]].flat().includes(item));
    if (refused === undefined) continue;
    throw new UsageError(`${key}: ${refused} is more than the batch's flags permit. A task can only narrow them.`);
  }
}

/**
 * The batch's settings as one task changes them. `project` stays the batch's, so that nothing is loaded from the
 * checkout in which a task works.
 */
export function settingsFor(batch: Settings, task: Task, env: Env): Settings {
  const { model } = task.settings;
  const labels = Object.entries({ task: task.id, ...task.meta }).map(([key, value]) => `${key}=${value}`);
  return {
    ...confineTo("many", SETTINGS, model ? settingsForModel(batch, model, env) : batch),
    ...task.settings,
    ...narrowed(batch, task.settings),
    answerSchema: task.schema ?? batch.answerSchema,
    meta: [...batch.meta, ...labels],
  };
}

/** Reads the file that `--schema` names, once for all tasks. */
export async function withAnswerSchema(settings: Settings, signal?: AbortSignal): Promise<Settings> {
  return settings.schema ? { ...settings, answerSchema: await readAnswerSchema(settings.schema, signal) } : settings;
}

/** Whether anything that the job runs could change files in its directory. */
export function mayWrite(settings: Settings): boolean {
  const { mode, allow, setup, worktree } = settings;
  if (worktree || setup) return true;
  if (mode === "read-only" && !allowsFileWrites(allow)) return false;
  return hasTrait("runsCommand", SETTINGS, settings) || jobTools(settings).tools.some(({ readOnly }) => !readOnly);
}
