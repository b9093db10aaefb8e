import { UsageError } from "../../util/errors.ts";
import { plural, shellQuote } from "../../util/text.ts";

/** Not a sum of money such as `$1.50` or `$100`. A doubled dollar sign keeps it as text. */
const PLACEHOLDER = /\$(\$?)(ARGUMENTS\b|[1-9](?![.,]?\d))/g;

export interface TaskArguments {
  /** `$ARGUMENTS`: all of them, as they were typed. */
  text: string;
  /** `$1` onward. */
  words: readonly string[];
}

/** Quotes keep words together. An apostrophe inside a word is no quote. */
export function splitArguments(text: string): TaskArguments {
  const words = Array.from(text.matchAll(/(["'])(.*?)\1(?!\S)|\S+/gs), ([word, , quoted]) => quoted ?? word);
  return { text: text.trim(), words };
}

/** Puts the arguments into a task's prompt. Those for which it has no place go at its end. */
export function fillPrompt(template: string, args: TaskArguments, usage: string): string {
  const used = [...template.matchAll(PLACEHOLDER)].flatMap(([, escape, name]) => (escape ? [] : name));
  const needed = Math.max(0, ...used.map((name) => Number(name) || 0));
  if (args.words.length < needed) {
    throw new UsageError(`${usage} needs ${plural(needed, "argument")}, and got ${args.words.length}.`);
  }
  const prompt = template.replace(PLACEHOLDER, (whole: string, escape: string, name: string) => {
    if (escape) return whole.slice(1);
    return args.words[Number(name) - 1] ?? args.text;
  });
  const surplus = needed > 0 ? args.words.slice(needed).join(" ") : args.text;
  return used.includes("ARGUMENTS") ? prompt.trim() : `${prompt}\n\n${surplus}`.trim();
}

/** The shell is given the arguments and expands them itself, so none of them is ever run as code. */
export function fillCommand(command: string, { text, words }: TaskArguments): string {
  const positional = /\$\{?[1-9@*]/.test(command) ? `set -- ${words.map(shellQuote).join(" ")}; ` : "";
  const all = /\$\{?ARGUMENTS\b/.test(command) ? `ARGUMENTS=${shellQuote(text)}; ` : "";
  return positional + all + command;
}
