import { type CommandDef, runCommand } from "citty";
import type { Cli } from "../../command/cli.ts";
import { type Command, type Positionals, resolveCommand } from "../../command/command.ts";
import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import { parseFlags } from "./flags.ts";

/** Finds the command that the words name, checks its flags strictly, and has citty run it or shows its help. */
export async function dispatch(current: Command, path: string, rawArgs: readonly string[], cli: Cli): Promise<number> {
  const [word = "-", ...rest] = rawArgs;
  const { subCommands = {} } = current;
  const names = Object.keys(subCommands);
  // A single word is more likely a mistyped command than a prompt.
  const isPrompt = current.args !== undefined && /\s|^\//.test(word);
  if (names.length > 0 && !word.startsWith("-") && !isPrompt) {
    const entry = names.includes(word) && subCommands[word];
    if (entry) return dispatch(await resolveCommand(entry), `${path} ${word}`, rest, cli);
    if (word === "help") return dispatch(current, path, [...rest, "--help"], cli);
    if (word === "exec") throw new UsageError(`To run a prompt, use: phi run "PROMPT"`);
    throw new UsageError(`Unknown command ${word}.${didYouMean(word, names) || ` See ${path} --help.`}`);
  }

  const options = rawArgs.includes("--") ? rawArgs.slice(0, rawArgs.indexOf("--")) : rawArgs;
  if (options.includes("--help") || options.includes("-h")) {
    await cli.stdout.write(await (await import("./help.ts")).help(current, path, cli));
    return 0;
  }
  if (!current.run) throw new UsageError(`${path} needs one of: ${names.join(", ")}.`);

  const { flags, args, problem } = parseFlags(rawArgs, current.flags ?? {});
  try {
    if (problem) throw problem;
    checkCount(current.args ?? {}, args, path);
    // citty would take a word that starts with `--no-` for a flag, were it not after `--`.
    const { result } = await runCommand(current as CommandDef, { rawArgs: ["--", ...args], data: { cli, flags } });
    return typeof result === "number" ? result : 0;
  } catch (error) {
    if (!current.fail) throw error;
    return current.fail(error, { cli, flags });
  }
}

/** citty ignores surplus words, and does not say what a missing one is for. */
function checkCount(positionals: Positionals, args: readonly string[], path: string): void {
  const expected = Object.entries(positionals);
  const [name, missing] = expected.slice(args.length).find(([, { required }]) => required) ?? [];
  const purpose = missing?.description.replace(/^./, (letter) => letter.toLowerCase());
  if (name) throw new UsageError(`${path} needs ${name.toUpperCase()}: ${purpose}.`);
  if (args.length > expected.length && !expected.at(-1)?.[1].variadic) {
    throw new UsageError(`Unexpected argument "${args[expected.length]}". See ${path} --help.`);
  }
}
