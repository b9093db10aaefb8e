import { dirname } from "node:path";
import { type Skill, splitFrontMatter } from "../../agent/skill-file.ts";
import { credentialLinkCheck } from "../../safety/permissions/home.ts";
import type { Settings, SettingsLayer, SettingsSource } from "../../settings/index.ts";
import { checkConfig, resolvePaths } from "../../settings/load.ts";
import { givenWith } from "../../settings/setting.ts";
import { reviewTrust } from "../../settings/trust.ts";
import { UsageError } from "../../util/errors.ts";
import { isOwnPipe, readInputText, readUserText } from "../../util/files.ts";
import { foldersFromRepositoryRoot } from "../../util/folders.ts";
import { isWithin, realPath } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import { fillCommand, fillPrompt, splitArguments, type TaskArguments } from "./arguments.ts";
import type { TaskLocation } from "./discovery.ts";
import { needsTrust, refuseWidening } from "./narrowing.ts";
import { parseTaskFile, type TaskFile } from "./task-file.ts";

/** A task with its arguments filled in. */
export interface ReadyTask {
  prompt: string;
  /** Checked, and with absolute paths. `schema` is a file's path, or the schema itself. */
  settings: SettingsLayer;
}

export function parseInvocation(line: string): { name: string; args: TaskArguments } {
  const [, name = "", rest = ""] = /^\s*\/?(\S*)(.*)$/s.exec(line) ?? [];
  return { name, args: splitArguments(rest) };
}

export async function readTask({ path, projectDir }: TaskLocation, source: SettingsSource): Promise<TaskFile> {
  if (projectDir) {
    const [root = projectDir] = foldersFromRepositoryRoot(projectDir);
    if (!isWithin(realPath(path), root) || credentialLinkCheck({ cwd: projectDir, env: source.env })(path)) {
      throw new UsageError(`${path} is a link that leads out of the project's own files.`);
    }
  }
  return parseTaskFile(await readInputText(path, source.signal), path);
}

/** `ceiling` is the settings without the task, which bound what one of an untrusted checkout may ask for. */
export async function loadTask(
  location: TaskLocation,
  args: TaskArguments,
  ceiling: Settings,
  source: SettingsSource,
): Promise<ReadyTask> {
  const { name, path, projectDir } = location;
  const { config, template, argumentHint } = await readTask(location, source);
  const confined = projectDir && !ceiling.trust && Object.keys(config).length > 0 && !isTrusted(projectDir, source.env);
  if (confined) {
    // A variable would put the user's environment into the prompt.
    const expands = (key: string): boolean =>
      source.table[key as keyof SettingsLayer]?.expand !== false && JSON.stringify(config[key]).includes("${");
    const key = Object.keys(config).find(expands);
    if (key) throw needsTrust(path, key);
  }
  const layer = resolvePaths(checkConfig(config, path, source), isOwnPipe(path) ? ceiling.cwd : dirname(path), source);
  if (confined) refuseWidening(path, layer, ceiling, source.table);

  for (const { key, value } of givenWith("runsCommand", source.table, layer)) {
    if (typeof value === "string") layer[key] = fillCommand(value, args);
  }
  return { prompt: fillPrompt(template, args, `${name} ${argumentHint}`.trim()), settings: layer };
}

function isTrusted(projectDir: string, env: Env): boolean {
  const { known, changed } = reviewTrust(projectDir, env);
  return known && !changed.some((name) => name.startsWith(".phi/"));
}

/** A skill is a task with no settings, whose text is taken as it is. */
export function skillTask({ location }: Skill, args: TaskArguments): ReadyTask {
  const { body } = splitFrontMatter(readUserText(location));
  const skill = body.replaceAll("$ARGUMENTS", () => args.text);
  const request = body.includes("$ARGUMENTS") ? "" : args.text;
  return { prompt: `Follow this skill, from ${location}:\n\n${skill}\n\n${request}`.trim(), settings: {} };
}
