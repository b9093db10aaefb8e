import { type ArgsDef, type CommandDef, renderUsage } from "citty";
import { UsageError } from "../core/errors.ts";
import type { Awaitable } from "../core/types.ts";
import { didYouMean } from "../core/validation.ts";
import { flagName, type Setting, type SettingTable, toggle, type Values } from "../job/settings/setting.ts";
import { isLive } from "../render/colors.ts";
import type { Cli } from "./cli.ts";
import { parseArguments } from "./flags.ts";

export interface Invocation<Table extends SettingTable = SettingTable> {
  cli: Cli;
  /** Only those that were given. */
  flags: Partial<Values<Table>>;
  args: string[];
}

export interface Argument {
  name: string;
  help: string;
  optional?: boolean;
  /** Takes all remaining words. */
  variadic?: boolean;
}

export interface Command<Table extends SettingTable = SettingTable> {
  description: string;
  /** One or more whole command lines. */
  example: string;
  arguments?: readonly Argument[];
  flags?: Table;
  subCommands?: Readonly<Record<string, () => Awaitable<Command>>>;
  /** Returns the exit code, 0 by default. A thrown `UsageError` is exit 2, and any other error exit 1. */
  run?(invocation: Invocation<Table>): Awaitable<number | void>;
  /** Reports a failure, bad flags included, in the command's own way. Returns the exit code. */
  fail?(error: unknown, invocation: Invocation<Table>): Awaitable<number>;
}

export const JSON_FLAG = { json: toggle({ help: "Print JSON" }) };

/** Infers the types of `flags`. */
export function command<Table extends SettingTable>(definition: Command<Table>): Command {
  return definition;
}

/** Finds the command that the words name, and runs it or shows its help. */
export async function dispatch(current: Command, path: string, rawArgs: readonly string[], cli: Cli): Promise<number> {
  const [word = "-", ...rest] = rawArgs;
  const { subCommands } = current;
  if (subCommands && !word.startsWith("-")) {
    const load = Object.hasOwn(subCommands, word) ? subCommands[word] : undefined;
    if (load) return dispatch(await load(), `${path} ${word}`, rest, cli);
    if (/\s/.test(word)) throw new UsageError(`To run a prompt, use: phi run "PROMPT"`);
    throw new UsageError(
      `Unknown command ${word}.${didYouMean(word, Object.keys(subCommands)) || ` See ${path} --help.`}`,
    );
  }

  const options = rawArgs.includes("--") ? rawArgs.slice(0, rawArgs.indexOf("--")) : rawArgs;
  if (options.includes("--help") || options.includes("-h")) {
    await cli.stdout.write(await help(current, path, cli));
    return 0;
  }
  if (!current.run) throw new UsageError(`${path} needs one of: ${Object.keys(subCommands ?? {}).join(", ")}.`);

  const { flags, args, problem } = parseArguments(rawArgs, current.flags ?? {});
  const invocation = { cli, flags, args };
  try {
    if (problem) throw problem;
    checkArguments(current.arguments ?? [], args, path);
    return (await current.run(invocation)) ?? 0;
  } catch (error) {
    if (!current.fail) throw error;
    return current.fail(error, invocation);
  }
}

function checkArguments(expected: readonly Argument[], args: readonly string[], path: string): void {
  const missing = expected.slice(args.length).find(({ optional }) => !optional);
  if (missing)
    throw new UsageError(
      `${path} needs ${missing.name}: ${missing.help.replace(/^./, (letter) => letter.toLowerCase())}.`,
    );
  if (args.length > expected.length && !expected.at(-1)?.variadic) {
    throw new UsageError(`Unexpected argument "${args[expected.length]}". See ${path} --help.`);
  }
}

export function describeSetting({ help: text, kind, shownDefault, default: fallback }: Setting): string {
  const shown = shownDefault ?? (typeof fallback === "string" || typeof fallback === "number" ? fallback : undefined);
  return `${text}${kind === "list" ? " (repeatable)" : ""}${shown === undefined ? "" : ` (default: ${shown})`}`;
}

async function help(current: Command, path: string, cli: Cli): Promise<string> {
  const usage = await renderUsage(asCitty(current, path));
  const examples = current.example.replace(/^/gm, "  ");
  const text = `${usage.trimEnd()}\n\nEXAMPLE\n\n${examples}\n`;
  // citty colours its text wherever that goes, and pads every line to the longest.
  return (isLive(cli.stdout, cli.env) && !cli.env.NO_COLOR ? text : Bun.stripANSI(text)).replace(/ +$/gm, "");
}

function asCitty(
  { description, arguments: positionals = [], flags = {}, subCommands }: Command,
  name: string,
): CommandDef {
  const args: ArgsDef = {};
  for (const argument of positionals) {
    args[argument.name] = { type: "positional", description: argument.help, required: !argument.optional };
  }
  for (const [key, setting] of Object.entries(flags)) {
    const flag = flagName(key, setting);
    const type = setting.kind === "toggle" ? "boolean" : "string";
    if (flag)
      args[flag] = { type, alias: setting.alias, valueHint: setting.value, description: describeSetting(setting) };
  }
  const children = Object.entries(subCommands ?? {}).map(
    ([child, load]) => [child, async () => asCitty(await load(), child)] as const,
  );
  return { meta: { name, description }, args, subCommands: subCommands && Object.fromEntries(children) };
}
