import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { fileProblem, isOwnPipe, parseYaml, phiHome, readInputText, userHome } from "../../core/files.ts";
import { type Env, isObject, type JsonObject } from "../../core/types.ts";
import { didYouMean } from "../../core/validation.ts";
import { expandVariables } from "../../core/variables.ts";
import type { JobHost } from "../host.ts";
import { findProject } from "../project.ts";
import { SETTINGS, type Settings, type SettingsLayer } from "./index.ts";
import { forModel } from "./model.ts";
import { checkValue, flagName, type Setting, type SettingTable, withDefaults } from "./setting.ts";

const TABLE: SettingTable = SETTINGS;

/** Flags win, then the environment, `--config`, the project's config and the user's. */
export async function loadSettings(flags: SettingsLayer, host: JobHost): Promise<Settings> {
  const { env } = host;
  const cwd = workingDirectory(resolve(host.cwd, flags.cwd ?? "."));
  const own = resolvePaths(flags, cwd, env);
  const project = await findProject({ cwd, isolated: flags.isolated ?? false, trust: flags.trust ?? false }, host);

  const home = phiHome(env);
  const files = [
    { path: flags.isolated ? undefined : configIn(home), base: home },
    { path: project.phiDir && configIn(project.phiDir), base: project.dir },
    ...(typeof own.config === "string"
      ? [{ path: own.config, base: isOwnPipe(own.config) ? cwd : dirname(own.config) }]
      : []),
  ].flatMap(({ path, base }) => (path ? [{ path, base }] : []));

  const layers: JsonObject[] = [];
  for (const { path, base } of files) layers.push(resolvePaths(await readConfig(path, host), base, env));
  const stronger = [fromEnvironment(env), own];
  const { model } = [...layers, ...stronger].reduce(mergeLayers, {});
  const merged = [...layers.map((layer) => forModel(layer, model, env)), ...stronger].reduce(mergeLayers, {});
  return { ...withDefaults(SETTINGS, merged), cwd, project, configFiles: files.map(({ path }) => path) };
}

/** The config file in a `.phi` folder, if it has one. */
export function configIn(folder: string): string | undefined {
  return ["config.yaml", "config.yml"].map((name) => join(folder, name)).find((path) => existsSync(path));
}

export function workingDirectory(path: string): string {
  try {
    if (!statSync(path).isDirectory()) throw new Error("it is not a folder");
    return realpathSync(path);
  } catch (error) {
    throw new UsageError(`Cannot work in ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

async function readConfig(path: string, { env, signal }: JobHost): Promise<JsonObject> {
  const content = (await parseYaml(await readInputText(path, signal), path)) ?? {};
  if (!isObject(content)) throw new UsageError(`${path} must hold settings, such as "model: BACKEND/ID".`);
  const layer: JsonObject = {};
  for (const [key, given] of Object.entries(content)) {
    const setting = Object.hasOwn(TABLE, key) ? TABLE[key] : undefined;
    if (!setting) throw new UsageError(`${path}: unknown key ${key}.${didYouMean(key, configKeys())}`);
    if (setting.config === false) {
      throw new UsageError(`${path}: ${key} is for one run only. Pass --${flagName(key, setting)}.`);
    }
    const source = `${path}: ${key}`;
    const expanded = setting.expand === false ? given : expandAll(given, env, source);
    if (given !== null) layer[key] = checkValue(setting, expanded, source);
  }
  return layer;
}

function configKeys(): string[] {
  return Object.keys(TABLE).filter((key) => TABLE[key]?.config !== false);
}

function expandAll(given: unknown, env: Env, source: string): unknown {
  if (typeof given === "string") return expandVariables(given, env, source);
  if (Array.isArray(given)) return given.map((item) => expandAll(item, env, source));
  if (!isObject(given)) return given;
  return Object.fromEntries(Object.entries(given).map(([key, item]) => [key, expandAll(item, env, source)]));
}

function fromEnvironment(env: Env): JsonObject {
  const layer: JsonObject = {};
  for (const [key, setting] of Object.entries(TABLE)) {
    const given = setting.env && env[setting.env]?.trim();
    if (given) layer[key] = checkValue(setting, given, setting.env ?? key);
  }
  return layer;
}

function resolvePaths(layer: JsonObject, base: string, env: Env): JsonObject {
  const absolute = (path: string): string => {
    const expanded = path.replace(/^~(?=\/|$)/, () => userHome(env));
    return resolve(base, expanded);
  };
  const resolved = (setting: Setting | undefined, value: unknown): unknown => {
    if (!setting?.path) return setting?.resolvePaths?.(value, absolute) ?? value;
    if (Array.isArray(value)) return value.map(absolute);
    return typeof value === "string" ? absolute(value) : value;
  };
  return Object.fromEntries(Object.entries(layer).map(([key, value]) => [key, resolved(TABLE[key], value)]));
}

function mergeLayers(weaker: JsonObject, stronger: JsonObject): JsonObject {
  const merged = { ...weaker };
  for (const [key, value] of Object.entries(stronger)) merged[key] = mergeValues(TABLE[key]?.kind, weaker[key], value);
  return merged;
}

function mergeValues(kind: Setting["kind"] | undefined, weaker: unknown, stronger: unknown): unknown {
  if (kind === "list") return [weaker ?? [], stronger ?? []].flat();
  if (kind === "section" && isObject(weaker) && isObject(stronger)) return { ...weaker, ...stronger };
  return stronger ?? weaker;
}
