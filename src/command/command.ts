import { type CommandDef, defineCommand, type ParsedArgs, type PositionalArgDef, type Resolvable } from "citty";
import { type SettingTable, toggle, type Values } from "../settings/setting.ts";
import type { Awaitable } from "../util/types.ts";
import type { Cli } from "./cli.ts";

/** citty's `data`. */
export interface Invocation<Table extends SettingTable = SettingTable> {
  cli: Cli;
  /** Only those that were given. */
  flags: Partial<Values<Table>>;
}

/** A `variadic` one takes all remaining words, which are in `args._`. */
export type Positionals = Record<
  string,
  PositionalArgDef & { type: "positional"; description: string; required: boolean; variadic?: true }
>;

/** A citty command. Its flags are settings, which phi checks itself: see `parseFlags`. */
export interface Command<Table extends SettingTable = SettingTable, Args extends Positionals = Positionals> {
  meta: { description: string };
  /** One or more whole command lines. */
  example: string;
  args?: Args;
  flags?: Table;
  subCommands?: Readonly<Record<string, Resolvable<Command>>>;
  /** Returns the exit code, 0 by default. A thrown `UsageError` is exit 2, and any other error exit 1. */
  run?(context: { args: ParsedArgs<Args>; data: Invocation<Table> }): Awaitable<number | void>;
  /** Reports a failure, bad flags included, in the command's own way. Returns the exit code. */
  fail?(error: unknown, invocation: Invocation<Table>): Awaitable<number>;
}

export const JSON_FLAG = { json: toggle({ help: "Print JSON" }) };

/** citty's `defineCommand`, which also infers the types of `flags`. */
export function command<Table extends SettingTable, const Args extends Positionals>(
  definition: Command<Table, Args>,
): Command {
  return defineCommand(definition as CommandDef) as Command;
}

export async function resolveCommand(entry: Resolvable<Command>): Promise<Command> {
  return typeof entry === "function" ? entry() : entry;
}
