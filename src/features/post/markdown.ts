import { clip, formatCost, oneLine, printable } from "../../util/text.ts";
import type { Result } from "./results.ts";

/** GitHub takes 65,536 characters. */
const MAX_BODY_LENGTH = 60_000;
const ZERO_WIDTH_SPACE = "\u200b";

/** Each matches the text after which an invisible break takes the power from what follows. */
const TRIGGERS = [
  // A mention, also where an entity or an escape spells its name.
  /@(?=[\w&\\*`[])/,
  // A reference, by which `Fixes #1` would close an issue.
  /[#!](?=\d)|\bGH-(?=\d)|\/(?:issues|pulls?)\/(?=\d)/,
  // HTML, which could hide text or forge phi's markers, entities, and images, which are fetched when they are shown.
  /<(?=[a-z/!?])|&(?=#|\w+;)|!(?=\[)/,
  // Commands to bots and to CI.
  /(?<!\S)\/(?=[a-z][\w-]*(?:\s|$))|\[(?=(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)|\bskip(?=-checks:)/,
  // Only a suggestion that was checked against the diff may be offered as one.
  /(?<=[`~]{3} ?)(?=suggestion)/,
];
const TRIGGER = new RegExp(TRIGGERS.map(({ source }) => source).join("|"), "gi");

/** Text from a result, such that it mentions nobody, closes no issue and commands no bot. It looks the same. */
export function defused(text: string): string {
  return printable(text).replace(TRIGGER, `$&${ZERO_WIDTH_SPACE}`);
}

/** In a quote, no line starts with the text's own words, as `bors r+` would have to, and no open fence outlasts it. */
export function quoted(text: string, maxLength: number = MAX_BODY_LENGTH / 2): string {
  const quote = defused(text.trim()).replace(/^/gm, "> ");
  return text.trim() ? shortened(quote, maxLength) : "";
}

export function inline(text: string, maxLength: number = 200): string {
  return defused(oneLine(text, maxLength));
}

function fenceFor(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((longest, { length }) => Math.max(longest, length + 1), least));
}

export function codeSpan(text: string): string {
  const fence = fenceFor(text, 1);
  return fence.length > 1 ? `${fence} ${inline(text)} ${fence}` : `\`${inline(text)}\``;
}

export function codeBlock(text: string, language: string = ""): string {
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${text && `${text}\n`}${fence}`;
}

/**
 * Whether code can go into a comment exactly as it is. A block mentions nobody, but bots read the source: they would obey
 * `/approve` or `@bot merge`, though not a decorator or a documentation tag.
 */
export function isHarmlessCode(code: string): boolean {
  const commands = /^\s*\/[a-z][\w-]*(\s|$)|(?<!\w|\* )@[\w-]+ +\w|^(bors|atlantis) /im;
  return code.length <= MAX_BODY_LENGTH / 4 && printable(code) === code && !commands.test(code);
}

export function shortened(text: string, maxLength: number = MAX_BODY_LENGTH): string {
  return text.length > maxLength ? `${clip(text, maxLength)}\n\n_Cut here. The result file has the rest._` : text;
}

/** How the job went, where that is more than its answer says. */
export function verdictLines({ exitCode, error, verify }: Result): string[] {
  const before = verify?.before === "failed" ? "failed before this change, and " : "";
  return [
    exitCode === 0 ? "" : `**phi ended with exit ${exitCode}.** ${inline(error?.message ?? "", 500)}`,
    verify ? `**Check:** ${codeSpan(verify.command)} ${verify.passed ? `${before}passes` : "fails"}.` : "",
  ];
}

export function footer({ model, cost }: Result): string {
  return `<sub>Written by phi${model ? ` with ${codeSpan(model)}` : ""}. Cost: ${formatCost(cost)}.</sub>`;
}
