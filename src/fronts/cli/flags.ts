import { checkValue, flagName, type Setting, type SettingTable, type Values } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import type { JsonObject } from "../../util/types.ts";
import { didYouMean } from "../../util/validation.ts";
import { equivalentOf } from "./foreign-flags.ts";

export interface ParsedArguments<Table extends SettingTable> {
  /** Only those that were given. */
  flags: Partial<Values<Table>>;
  args: string[];
  /** The first mistake. The rest is read all the same, since `--json` decides how a mistake is reported. */
  problem?: UsageError;
}

/**
 * Reads flags strictly. citty's own parser lets unknown flags through, keeps only the last of a repeated one, and takes
 * any `--no-x` for a negation.
 */
export function parseFlags<Table extends SettingTable>(
  rawArgs: readonly string[],
  table: Table,
): ParsedArguments<Table> {
  const known = new Map<string, { key: string; setting: Setting }>();
  for (const [key, setting] of Object.entries(table)) {
    const name = flagName(key, setting);
    if (name) known.set(`--${name}`, { key, setting });
    if (setting.alias) known.set(`-${setting.alias}`, { key, setting });
  }

  const flags: JsonObject = {};
  const args: string[] = [];
  const rest = [...rawArgs];
  const readFlag = (word: string): void => {
    const [, name = word, inline] = /^(--[^=]+)=([^]*)$/.exec(word) ?? [];
    const negated = known.get(name.replace(/^--no-/, "--"));
    const { key, setting } =
      known.get(name) ?? (negated?.setting.kind === "toggle" ? negated : undefined) ?? unknownFlag(name, known.keys());
    const nextWord = (): string | undefined => (rest[0] === undefined || isFlag(rest[0]) ? undefined : rest.shift());
    const given = inline ?? (setting.kind === "toggle" ? known.has(name) : nextWord());
    if (given === undefined) throw new UsageError(`${name} needs a value: ${name} ${setting.value ?? "VALUE"}.`);
    const value = checkValue(setting, given, name);
    // Whichever value were dropped might be the stricter one.
    if (setting.kind !== "list" && key in flags && !Bun.deepEquals(flags[key], value)) {
      const advice = setting.ifRepeated ?? "Keep the one that you mean";
      throw new UsageError(`--${flagName(key, setting)} can be given only once. ${advice}.`);
    }
    flags[key] = setting.kind === "list" ? [flags[key] ?? [], value].flat() : value;
  };

  let problem: UsageError | undefined;
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    try {
      if (word === "--") args.push(...rest.splice(0));
      else if (!isFlag(word)) args.push(word);
      else if (isBundle(word, known)) rest.unshift(...splitBundle(word));
      else readFlag(word);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problem ??= error;
    }
  }
  return { flags: flags as Partial<Values<Table>>, args, problem };
}

/** A prompt may well start with a dash, as a Markdown list does; a flag's name has no blank in it. */
function isFlag(word: string): boolean {
  return /^--?[A-Za-z][^\s=]*(=|$)/.test(word) || word === "--";
}

/** `-qc` gives `-q` and `-c`. */
function splitBundle(word: string): string[] {
  return Array.from(word.slice(1), (letter) => `-${letter}`);
}

function isBundle(word: string, known: ReadonlyMap<string, unknown>): boolean {
  return /^-[A-Za-z]{2,}$/.test(word) && splitBundle(word).every((flag) => known.has(flag));
}

function unknownFlag(name: string, known: Iterable<string>): never {
  const long = [...known].filter((flag) => flag.startsWith("--"));
  // Only a command that runs an agent can be meant.
  const equivalent = long.includes("--mode") && equivalentOf(name);
  const advice = equivalent ? ` In phi, ${equivalent}.` : didYouMean(name, long) || " See --help.";
  throw new UsageError(`Unknown flag ${name}.${advice}`);
}
