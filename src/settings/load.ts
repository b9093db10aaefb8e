import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { onUserPath, UsageError } from "../util/errors.ts";
import { isOwnPipe, readInputText } from "../util/files.ts";
import { phiHome, userHome } from "../util/folders.ts";
import { type Env, isObject, type JsonObject } from "../util/types.ts";
import { didYouMean } from "../util/validation.ts";
import { expandVariables } from "../util/variables.ts";
import { parseYaml } from "../util/yaml.ts";
import { configForModel } from "./endpoint.ts";
import type { Settings, SettingsLayer, SettingsSource } from "./index.ts";
import { inheritedDenyRules } from "./other-agents.ts";
import { readPolicies, withinPolicies } from "./policy.ts";
import { findProject } from "./project.ts";
import { checkValue, flagName, type Setting, type SettingTable, withDefaults } from "./setting.ts";

type Source = Pick<SettingsSource, "env" | "signal"> & { table: SettingTable };

/** Flags win, then the environment, a task's settings, `--config`, the project's config and the user's. A policy bounds them all. */
export async function loadSettings(
  flags: SettingsLayer,
  source: SettingsSource,
  task: SettingsLayer = {},
): Promise<Settings> {
  const { env, table } = source;
  const cwd = workingDirectory(resolve(source.cwd, flags.cwd ?? "."));
  const own = resolvePaths(flags, cwd, source);
  const project = await findProject({ cwd, isolated: flags.isolated ?? false, trust: flags.trust ?? false }, source);

  const home = phiHome(env);
  const given = (own.config ?? []) as string[];
  const files = [
    { path: flags.isolated ? undefined : configIn(home), base: home },
    { path: project.phiDir && configIn(project.phiDir), base: project.dir },
    ...given.map((path) => ({ path, base: isOwnPipe(path) ? cwd : dirname(path) })),
  ].flatMap(({ path, base }) => (path ? [{ path, base }] : []));

  const layers: JsonObject[] = [];
  for (const { path, base } of files) layers.push(resolvePaths(await readConfig(path, source), base, source));
  layers.push(task);
  const stronger = [fromEnvironment(source), own];
  const { model } = mergeLayers(table, [...layers, ...stronger]);
  const merged = mergeLayers(table, [...layers.map((layer) => configForModel(layer, model, env)), ...stronger]);
  const policies = readPolicies(source);
  return {
    ...withDefaults(table, withinPolicies(merged, policies)),
    ...{ cwd, project, policies, configFiles: files.map(({ path }) => path) },
    inheritedDeny: flags.isolated ? [] : inheritedDenyRules(cwd, source),
  };
}

/** The config file in a `.phi` folder, if it has one. */
export function configIn(folder: string): string | undefined {
  return ["config.yaml", "config.yml"].map((name) => join(folder, name)).find((path) => existsSync(path));
}

export function workingDirectory(path: string): string {
  return onUserPath(`work in ${path}`, () => {
    if (!statSync(path).isDirectory()) throw new Error("it is not a folder");
    return realpathSync(path);
  });
}

async function readConfig(path: string, source: Source): Promise<JsonObject> {
  return checkConfig(parseYaml(await readInputText(path, source.signal), path) ?? {}, path, source);
}

/** The settings in the parsed content of a file, with their variables filled in. */
export function checkConfig(content: unknown, path: string, { env, table }: Source): JsonObject {
  if (!isObject(content)) throw new UsageError(`${path} must hold settings, such as "model: BACKEND/ID".`);
  const layer: JsonObject = {};
  for (const [key, given] of Object.entries(content)) {
    const setting = Object.hasOwn(table, key) ? table[key] : undefined;
    if (!setting) throw new UsageError(`${path}: unknown key ${key}.${didYouMean(key, configKeys(table))}`);
    if (setting.config === false) {
      throw new UsageError(`${path}: ${key} is for one run only. Pass --${flagName(key, setting)}.`);
    }
    const source = `${path}: ${key}`;
    const expanded = setting.expand === false ? given : expandAll(given, env, source);
    if (given !== null) layer[key] = checkValue(setting, expanded, source);
  }
  return layer;
}

function configKeys(table: SettingTable): string[] {
  return Object.keys(table).filter((key) => table[key]?.config !== false);
}

function expandAll(given: unknown, env: Env, source: string): unknown {
  if (typeof given === "string") return expandVariables(given, env, source);
  if (Array.isArray(given)) return given.map((item) => expandAll(item, env, source));
  if (!isObject(given)) return given;
  return Object.fromEntries(Object.entries(given).map(([key, item]) => [key, expandAll(item, env, source)]));
}

function fromEnvironment({ env, table }: Source): JsonObject {
  const layer: JsonObject = {};
  for (const [key, setting] of Object.entries(table)) {
    const given = setting.env && env[setting.env]?.trim();
    if (given) layer[key] = checkValue(setting, given, setting.env ?? key);
  }
  return layer;
}

export function resolvePaths(layer: JsonObject, base: string, { env, table }: Source): JsonObject {
  const absolute = (path: string): string => {
    const expanded = path.replace(/^~(?=\/|$)/, () => userHome(env));
    return resolve(base, expanded);
  };
  const resolved = (setting: Setting | undefined, value: unknown): unknown => {
    if (!setting?.path) return setting?.resolvePaths?.(value, absolute) ?? value;
    if (Array.isArray(value)) return value.map(absolute);
    return typeof value === "string" ? absolute(value) : value;
  };
  return Object.fromEntries(Object.entries(layer).map(([key, value]) => [key, resolved(table[key], value)]));
}

/** The weakest comes first. */
export function mergeLayers(table: SettingTable, layers: readonly JsonObject[]): JsonObject {
  const merged: JsonObject = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    merged[key] = mergeValues(table[key]?.kind, merged[key], value);
  }
  return merged;
}

function mergeValues(kind: Setting["kind"] | undefined, weaker: unknown, stronger: unknown): unknown {
  if (kind === "list") return [weaker ?? [], stronger ?? []].flat();
  if (kind === "section" && isObject(weaker) && isObject(stronger)) return { ...weaker, ...stronger };
  return stronger ?? weaker;
}
