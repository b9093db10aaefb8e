import { clip, formatCost, oneLine, printable } from "../../util/text.ts";
import type { Result } from "./results.ts";

/** GitHub takes 65,536 characters. */
const MAX_BODY_LENGTH = 60_000;
const ZERO_WIDTH_SPACE = "\u200b";

/** Each matches the text after which an invisible break takes the power from what follows. Bots obey these in code too. */
const COMMAND_TRIGGERS = [
  // A mention, also where an entity or an escape spells its name.
  /@(?=[\w&\\*`[])/,
  // A slash command, alone or with arguments.
  /(?<!\S)\/(?=[a-z][\w-]*(?:\s|$))/,
];
const PROSE_TRIGGERS = [
  // A reference, by which `Fixes #1` would close an issue.
  /[#!](?=\d)|\bGH-(?=\d)|\/(?:issues|pulls?)\/(?=\d)/,
  // HTML, which could hide text or forge phi's markers, entities, and images, which are fetched when they are shown.
  /<(?=[a-z/!?])|&(?=#|\w+;)|!(?=\[)/,
  // What turns CI off in a commit message.
  /\[(?=(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)|\bskip(?=-checks:)/,
  // Blocks that a forge draws or offers to apply. Only a suggestion that was checked against the diff may be one.
  /(?<=[`~]{3}[ \t]{0,99})(?=suggestion|mermaid)/,
];
const anyOf = (patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "gi");
const IN_CODE = anyOf(COMMAND_TRIGGERS);
const IN_PROSE = anyOf([...COMMAND_TRIGGERS, ...PROSE_TRIGGERS]);
const CODE_BLOCK = /^(`{3,})(?!suggestion|mermaid)(\w*)\n([^]*?)\n\1$/gim;

/** Text from a result, such that it mentions nobody, closes no issue and commands no bot. It looks the same. */
export function defused(text: string, triggers: RegExp = IN_PROSE): string {
  return printable(text).replace(triggers, `$&${ZERO_WIDTH_SPACE}`);
}

/**
 * In a quote, no line starts with the text's own words, as `bors r+` would have to, and no open fence outlasts it. People
 * copy code, so a block of it is changed less. It gets a quote of its own, where nothing before it can make it prose.
 */
export function quoted(text: string, maxLength: number = MAX_BODY_LENGTH / 2): string {
  const shown = printable(text).slice(0, MAX_BODY_LENGTH);
  const pieces: string[] = [];
  let end = 0;
  for (const { 0: block, 2: language, 3: code = "", index } of shown.matchAll(CODE_BLOCK)) {
    pieces.push(defused(shown.slice(end, index).trim()), codeBlock(defused(code, IN_CODE), language));
    end = index + block.length;
  }
  pieces.push(defused(shown.slice(end).trim()));
  const quotes = pieces.filter(Boolean).map((piece) => piece.replace(/^/gm, "> "));
  return shortened(quotes.join("\n\n"), maxLength);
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
  const commands = /^\s*\/[a-z][\w-]*(\s|$)|(?<!\w|\* )@[\w-]+[,:]? +\w|^(bors|atlantis) /im;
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
    verify?.final
      ? `**Final check,** which the model never saw: it ${verify.final === "passed" ? "passes" : "fails"}.`
      : "",
  ];
}

export function footer({ model, cost, tries = [] }: Result): string {
  const spent = formatCost(cost) + (tries.length > 1 ? ` for ${tries.length} tries` : "");
  return `<sub>Written by phi${model ? ` with ${codeSpan(model)}` : ""}. Cost: ${spent}.</sub>`;
}
