import { defaultTools } from "../../tools/index.ts";
import { UsageError } from "../core/errors.ts";
import type { Settings } from "../job/settings/index.ts";
import { type JobTools, jobTools } from "../job/tools.ts";
import { MODES } from "../safety/policy.ts";
import { matchesText, parseRule } from "../safety/rules.ts";
import type { Task, TaskSettings } from "./task.ts";

/** Lists in which every item permits something. */
const GRANTS = ["allow", "allowPorts", "passEnv"] as const;

/** What is one run's own, and may still have come from the environment. */
const NO_RUN = { session: undefined, continue: false, fork: false, report: undefined, result: undefined };

export function toolsOf(settings: Settings): JobTools {
  return jobTools(settings, { attended: false, modelOf: () => undefined });
}

/** Names such as `default` are spelt out. */
function toolNames(settings: Settings, tools: Settings["tools"]): string[] {
  return toolsOf({ ...settings, tools }).tools.map(({ name }) => name);
}

/** Of what a task asks for, the part that `ceiling` permits too. */
function narrowed(ceiling: Settings, asked: TaskSettings): TaskSettings {
  const { mode = ceiling.mode, network = ceiling.network, deny = [], protect = [] } = asked;
  const settings: TaskSettings = {
    mode: MODES.indexOf(mode) < MODES.indexOf(ceiling.mode) ? mode : ceiling.mode,
    network: network && ceiling.network,
    deny: [...ceiling.deny, ...deny],
    protect: [...ceiling.protect, ...protect],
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
  for (const key of ["mode", "network", "tools", ...GRANTS] as const) {
    const refused = [asked[key] ?? []].flat().find((item) => ![given[key]].flat().includes(item));
    if (refused === undefined) continue;
    throw new UsageError(`${key}: ${refused} is more than the batch's flags permit. A task can only narrow them.`);
  }
}

/** The address, key and headers of the batch's model are not another backend's. */
function modelSettings({ model: usual }: Settings, { model }: TaskSettings): Partial<Settings> {
  if (!model || !usual || model === usual) return {};
  if (model.split("/")[0] === usual.split("/")[0]) return { contextWindow: undefined };
  return { contextWindow: undefined, baseUrl: undefined, apiKey: undefined, headers: [] };
}

/**
 * The batch's settings as one task changes them. `project` stays the batch's, so that nothing is loaded from the
 * checkout in which a task works.
 */
export function settingsFor(batch: Settings, task: Task): Settings {
  const labels = Object.entries({ task: task.id, ...task.meta }).map(([key, value]) => `${key}=${value}`);
  return {
    ...batch,
    ...NO_RUN,
    ...task.settings,
    ...narrowed(batch, task.settings),
    ...modelSettings(batch, task.settings),
    answerSchema: task.schema ?? batch.answerSchema,
    meta: [...batch.meta, ...labels],
  };
}

/** Whether anything that the job runs could change files in its directory. */
export function mayWrite(settings: Settings): boolean {
  const { mode, allow, verify, setup, worktree } = settings;
  if (worktree || setup) return true;
  const writers = defaultTools().filter(({ readOnly }) => !readOnly);
  const allowsOne = (rule: string): boolean => writers.some(({ name }) => matchesText(parseRule(rule).tool, name));
  if (mode === "read-only" && !allow.some(allowsOne)) return false;
  return verify !== undefined || toolsOf(settings).tools.some(({ readOnly }) => !readOnly);
}
