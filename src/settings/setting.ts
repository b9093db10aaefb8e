import * as z from "zod";
import { UsageError } from "../util/errors.ts";
import { asSentence } from "../util/text.ts";
import { describeIssues } from "../util/validation.ts";

/**
 * Where a setting applies besides `phi run`: the `app`, the commands that run `many` jobs (batch, serve and worker),
 * `replay`, and a batch that only submits its tasks to a `queue`.
 */
export type Scope = "app" | "many" | "replay" | "queue";

export const EVERYWHERE: readonly Scope[] = ["app", "many", "replay"];
/** Wherever a real model is called. */
export const WITH_MODEL: readonly Scope[] = ["app", "many"];

/** A heading of `--help`. */
export type Group = "Input" | "Model" | "Output" | "Done means" | "Limits" | "Safety" | "Tools" | "Session" | "Config";

/** What it means for a job that a setting is given, for code that does not know the setting itself. */
export type Trait = "runsCommand" | "needsChanges" | "showsChanges" | "judgesRun" | "replacesPrompt" | "outputFile";

/** What is said of a setting, from which its flag, config key, help line and docs row are all made. */
export interface SettingInfo {
  help: string;
  group?: Group;
  scope?: readonly Scope[];
  /** A task of a batch may give it too: its value replaces the batch's, adds to it, or picks a subset of it. */
  task?: "replace" | "add" | "subset";
  traits?: readonly Trait[];
  /** Names the flag's value in help, such as `FILE`. */
  value?: string;
  /** The key in kebab case by default. False for a setting that only the config has. */
  flag?: string | false;
  alias?: string;
  env?: string;
  /** False for a setting that only makes sense for one run. */
  config?: false;
  /** The value is a path: relative to the project in its config, to the file in any other, else to the directory. */
  path?: true;
  /** In place of `path`, for a value that has paths inside it. */
  resolvePaths?(value: unknown, absolute: (path: string) => string): unknown;
  /** False leaves `${NAME}` in config values to whoever uses them. */
  expand?: false;
  /** What to do in place of giving the flag twice, which only a list allows. */
  ifRepeated?: string;
  /** How help shows the default. */
  shownDefault?: string;
}

export interface Setting<Value = unknown> extends SettingInfo {
  /** A list adds up over flags and config files, and a section is merged by key. */
  kind: "toggle" | "option" | "list" | "section";
  /** Made on demand: a run builds only the schemas of the settings that it was given. */
  schema(): z.ZodType<Value>;
  default: Value;
}

export type SettingTable = Readonly<Record<string, Setting>>;

export type Values<Table extends SettingTable> = { -readonly [Key in keyof Table]: Table[Key]["default"] };

export function toggle(info: SettingInfo): Setting<boolean> {
  const schema = (): z.ZodType<boolean> => z.union([z.boolean(), z.stringbool()], "expected true or false");
  return { ...info, kind: "toggle", schema, default: false };
}

export function option<Value>(
  schema: () => z.ZodType<Value>,
  info: SettingInfo & { default: NoInfer<Value> },
): Setting<Value>;
export function option<Value>(schema: () => z.ZodType<Value>, info: SettingInfo): Setting<Value | undefined>;
export function option<Value>(schema: () => z.ZodType<Value>, info: SettingInfo): Setting<Value | undefined> {
  return { default: undefined, ...info, kind: "option", schema };
}

export function oneOrMany<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.preprocess((given): unknown[] => [given].flat(), z.array(item));
}

/** Its flag can be repeated, and the config may give one item or many. */
export function list<Item>(item: () => z.ZodType<Item>, info: SettingInfo): Setting<readonly Item[]> {
  return { ...info, kind: "list", schema: () => oneOrMany(item()), default: [] };
}

/** A map of named entries, for the config alone. */
export function section<Entry>(
  schema: () => z.ZodType<Record<string, Entry>>,
  info: SettingInfo,
): Setting<Readonly<Record<string, Entry>>> {
  return { ...info, kind: "section", flag: false, schema, default: {} };
}

/** Fills in the group and scope of the settings that give none of their own. */
export function settingGroup<Table extends SettingTable>(group: Group, scope: readonly Scope[], table: Table): Table {
  return Object.fromEntries(
    Object.entries(table).map(([key, setting]) => [key, { group, scope, ...setting }]),
  ) as Table;
}

/** The type keeps the other keys, which no caller is ever given a value for. */
export function inScope<Table extends SettingTable>(table: Table, scope: Scope): Table {
  return Object.fromEntries(Object.entries(table).filter(([, setting]) => setting.scope?.includes(scope))) as Table;
}

/** Sets back to their defaults the settings that do not apply in a scope, which a config may still have given. */
export function confineTo<Given extends object>(scope: Scope, table: SettingTable, given: Given): Given {
  const outside = Object.entries(table).filter(([, setting]) => !setting.scope?.includes(scope));
  return { ...given, ...Object.fromEntries(outside.map(([key, setting]) => [key, setting.default])) };
}

/** The settings that have a trait and are given. */
export function givenWith(trait: Trait, table: SettingTable, given: object): { key: string; value: unknown }[] {
  const keys = Object.keys(table).filter((key) => table[key]?.traits?.includes(trait));
  const entries = keys.map((key) => ({ key, value: Reflect.get(given, key) as unknown }));
  return entries.filter(({ value }) => (Array.isArray(value) ? value.length > 0 : value));
}

export function hasTrait(trait: Trait, table: SettingTable, given: object): boolean {
  return givenWith(trait, table, given).length > 0;
}

/** The command that decides whether a job is done, whichever feature it is a setting of. */
export function checkCommand(table: SettingTable, given: object): string | undefined {
  const check = givenWith("judgesRun", table, given).find(({ key }) => table[key]?.traits?.includes("runsCommand"));
  return check && String(check.value);
}

export function flagName(key: string, setting: Setting): string | undefined {
  if (setting.flag === false) return undefined;
  return setting.flag ?? key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** `source` names the flag, variable or key in the error. */
export function checkValue(setting: Setting, given: unknown, source: string): unknown {
  if (setting.kind === "toggle" && typeof given === "boolean") return given;
  const parsed = setting.schema().safeParse(given);
  if (parsed.success) return parsed.data;
  // One item given for a list has no place in it to name.
  const issues = describeIssues(parsed.error);
  const reasons = Array.isArray(given) ? issues : issues.replace(/^0: /, "");
  throw new UsageError(`${source}: ${asSentence(reasons)}`);
}

export function withDefaults<Table extends SettingTable>(table: Table, given: Partial<Values<Table>>): Values<Table> {
  const entries = Object.entries(table).map(([key, setting]) => [key, given[key] ?? setting.default]);
  return Object.fromEntries(entries) as Values<Table>;
}
