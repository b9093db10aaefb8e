import { loadSkills } from "../../agent/skills.ts";
import type { SettingsLayer, SettingsSource } from "../../settings/index.ts";
import { loadSettings } from "../../settings/load.ts";
import { didYouMean } from "../../util/validation.ts";
import type { TaskArguments } from "./arguments.ts";
import { listTasks, type TaskLocation } from "./discovery.ts";
import { loadTask, parseInvocation, type ReadyTask, skillTask } from "./task.ts";

/** The task or skill that a command line asks for, with `--task FILE` or a first word `/NAME`. */
export async function requestedTask(
  flags: SettingsLayer,
  words: readonly string[],
  source: SettingsSource,
): Promise<ReadyTask | undefined> {
  // They are loaded again with the task, and warn then.
  const settings = await loadSettings(flags, { ...source, notice() {} });
  const { cwd, isolated, task: path } = settings;
  const load = (location: TaskLocation, args: TaskArguments): Promise<ReadyTask> =>
    loadTask(location, args, settings, source);
  if (path) return load({ name: flags.task ?? path, path }, { text: words.join(" "), words });

  const [first = "", ...rest] = words;
  const { name, args: inFirst } = parseInvocation(first);
  const args = { text: [inFirst.text, ...rest].join(" ").trim(), words: [...inFirst.words, ...rest] };
  const tasks = listTasks(settings, source.env);
  const location = tasks.find((task) => task.name === name);
  if (location?.projectDir && !settings.quiet) source.notice({ level: "info", message: `Using ${location.path}.` });
  if (location) return load(location, args);
  const skill = loadSkills({ cwd, env: source.env, dirs: settings.skills, isolated }).find(
    (each) => each.name === name,
  );
  if (skill) return skillTask(skill, args);
  // The prompt may start with a path, or with an extension's command, so this is no error.
  const hint = name.includes("/")
    ? ""
    : didYouMean(
        name,
        tasks.map((task) => task.name),
      );
  if (hint) source.notice({ level: "warning", message: `There is no task ${name}.${hint}` });
  return undefined;
}
