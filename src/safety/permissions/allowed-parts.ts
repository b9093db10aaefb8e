import { matchesCommand, type Rule } from "./rule-syntax.ts";
import type { ShellScript } from "./shell.ts";

const WORD = String.raw`(?:[\w.:/=@^|()][\w.:/=@^|()-]*|'[^']*'|"(?:[^"$\x60\\]|\$\?)*")`;
/** What models put around a command to trim its output. None of these opens a file or starts a program. */
const HARMLESS = new RegExp(
  `^(?:${[
    String.raw`(?:head|tail)(?: -[nc])?(?: (?<=-[nc] )[+-]?\d+| -[nc]?\d+)?`,
    String.raw`(?:cat|sort|uniq|wc)(?: -[clnruw]+)*`,
    String.raw`grep(?: -[EFcinovw]+| -[ABC] ?\d+)* ${WORD}`,
    String.raw`echo(?: (?:${WORD}|\$\?))*`,
    "true",
    "pwd",
  ].join("|")})$`,
);
const CHANGE_OF_FOLDER = /^cd ([\w./@][\w./@-]*)$/;

/**
 * The parts of a script that need an allow rule and have none, or nothing if no part has one. One `cd` to a folder of
 * the workspace needs none.
 */
export function partsWithoutRule(
  rules: readonly Rule[],
  { commands }: ShellScript,
  inWorkspace: (folder: string) => boolean,
): string[] | undefined {
  const rest = commands.filter((part) => !rules.some(({ argument = "*" }) => matchesCommand(argument, part)));
  if (rest.length === commands.length) return undefined;
  const movesOnce = commands.filter((part) => /^(?:cd|pushd|popd)(?: |$)/.test(part)).length === 1;
  return rest.filter((part) => {
    const folder = movesOnce && CHANGE_OF_FOLDER.exec(part)?.[1];
    return !HARMLESS.test(part) && !(folder && !folder.includes("..") && inWorkspace(folder));
  });
}
