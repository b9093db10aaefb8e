import { resolve } from "node:path";
import { loadSkills } from "../../agent/skills.ts";
import { SETTINGS } from "../../features/index.ts";
import { readAnswerSchema } from "../../features/schema/answer-schema.ts";
import { splitArguments, type TaskArguments } from "../../features/tasks/arguments.ts";
import { listTasks } from "../../features/tasks/discovery.ts";
import { loadTask, type ReadyTask, skillTask } from "../../features/tasks/task.ts";
import type { Settings, SettingsLayer, SettingsSource } from "../../settings/index.ts";
import { mergeLayers } from "../../settings/load.ts";
import { once } from "../../util/async.ts";
import { UsageError } from "../../util/errors.ts";
import type { JsonObject } from "../../util/types.ts";
import { didYouMean } from "../../util/validation.ts";
import { parseTask, type Task } from "./task.ts";

/** Reads a line whose `task` field names a task file. */
export type NamedTaskReader = (line: JsonObject) => Promise<Task>;

/**
 * Names are looked up in the batch's own directory, never in a task's repository. The task that comes out holds the
 * file's prompt and settings, so workers need no copy of the file, and an edit to it is an edit to the task.
 */
export function namedTaskReader(settings: Settings, flags: SettingsLayer, source: SettingsSource): NamedTaskReader {
  const { cwd, isolated } = settings;
  const locations = once(() => listTasks(settings, source.env));
  const skills = once(() => loadSkills({ cwd, env: source.env, dirs: settings.skills, isolated }));

  async function load(name: string, args: TaskArguments): Promise<ReadyTask> {
    const location = /\.md$/i.test(name)
      ? { name, path: resolve(cwd, name) }
      : locations().find((each) => [each.name, `/${each.name}`].includes(name));
    if (location) return loadTask(location, args, settings, source);
    const skill = skills().find((each) => [each.name, `/${each.name}`].includes(name));
    if (skill) return skillTask(skill, args);
    const names = locations().map((each) => each.name);
    throw new UsageError(`task: there is no task ${name}.${didYouMean(name, names) || " phi tasks lists them."}`);
  }

  return async ({ task: invocation, prompt = null, ...line }) => {
    if (typeof invocation !== "string" || (prompt !== null && typeof prompt !== "string")) {
      throw new UsageError('task: expected a name or a .md file and its arguments, such as "fix npm test".');
    }
    const [, name = "", rest = ""] = /^\s*(\S*)(.*)$/s.exec(invocation) ?? [];
    const { text, words } = splitArguments(rest);
    const args = prompt ? { text: `${text} ${prompt}`.trim(), words: [...words, prompt] } : { text, words };
    const ready = await load(name, args);
    // Every task that may write has a private copy anyway.
    const { schema, worktree: _worktree, ...fromFile } = ready.settings;
    const own = parseTask({ ...line, prompt: ready.prompt });
    const fileSchema =
      own.schema || flags.schema || !schema ? undefined : await readAnswerSchema(schema, source.signal);
    const merged = mergeLayers(SETTINGS, [settingsForTask(fromFile, own, name), { ...own.settings }]);
    return { ...own, schema: own.schema ?? fileSchema, settings: merged };
  };

  /** As in `phi run`, a flag wins over the file. So does the line, even where the setting is a list. */
  function settingsForTask(fromFile: SettingsLayer, line: Task, name: string): JsonObject {
    const entries = Object.entries(fromFile).filter(([key, value]) => {
      const { task } = SETTINGS[key as keyof SettingsLayer];
      if (task) return task !== "replace" || !(key in flags || key in line.settings);
      if (key in flags || Bun.deepEquals(value, Reflect.get(settings, key))) return false;
      throw new UsageError(`${name} sets ${key}, which is for the whole batch. Give it to phi batch too.`);
    });
    return Object.fromEntries(entries);
  }
}
