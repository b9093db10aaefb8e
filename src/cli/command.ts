import { UsageError } from "../core/errors.ts";
import type { Awaitable } from "../core/types.ts";
import { didYouMean } from "../core/validation.ts";
import { type SettingTable, toggle, type Values } from "../job/settings/setting.ts";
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
    if (word === "help") return dispatch(current, path, [...rest, "--help"], cli);
    if (/\s/.test(word)) throw new UsageError(`To run a prompt, use: phi run "PROMPT"`);
    throw new UsageError(
      `Unknown command ${word}.${didYouMean(word, Object.keys(subCommands)) || ` See ${path} --help.`}`,
    );
  }

  const options = rawArgs.includes("--") ? rawArgs.slice(0, rawArgs.indexOf("--")) : rawArgs;
  if (options.includes("--help") || options.includes("-h")) {
    await cli.stdout.write(await (await import("./help.ts")).help(current, path, cli));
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
  if (missing) {
    throw new UsageError(
      `${path} needs ${missing.name}: ${missing.help.replace(/^./, (letter) => letter.toLowerCase())}.`,
    );
  }
  if (args.length > expected.length && !expected.at(-1)?.variadic) {
    throw new UsageError(`Unexpected argument "${args[expected.length]}". See ${path} --help.`);
  }
}
