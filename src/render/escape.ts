import { printable } from "../util/text.ts";

const ZERO_WIDTH_SPACE = "\u200b";

/**
 * Makes text safe for a terminal or a CI log. GitHub Actions obeys lines that start with `::` and `##[` anywhere;
 * Azure Pipelines and TeamCity obey `##vso[` and `##teamcity[`.
 */
export function inert(text: string): string {
  return printable(text).replace(/^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)/gm, `$1$2${ZERO_WIDTH_SPACE}`);
}

/**
 * JSON on one line that no terminal or CI runner acts on, and that Python's `splitlines` does not cut at U+2028. It
 * parses to the very same value.
 */
export function inertJson(value: unknown, indent?: number): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, undefined, indent).replace(/[\u007f-\u009f\u2028\u2029]|#(?=#\w*\[)/g, escape);
}
