import { distance } from "fastest-levenshtein";
import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import { readingsOf } from "./other-spellings.ts";
import { isFor, type Rule } from "./rule-syntax.ts";

/** Their rules' patterns are commands and paths. Those of other tools are tried on the arguments as JSON. */
const BASIC_TOOLS = ["bash", "read", "write", "edit", "ls", "grep"];
/** Whether a job has them depends on other settings. */
const OPTIONAL_TOOLS = [
  "update_plan",
  "explore",
  "give_up",
  "respond_json",
  "revert_to_state",
  "find_tools",
  "find_skills",
];

const serverOf = (tool: string): string | undefined => /^(.+?)__/.exec(tool)?.[1]?.toLowerCase();

function problemWith(readings: readonly Rule[], tools: readonly string[]): string | undefined {
  const fits = (names: readonly string[]): boolean => readings.some((rule) => names.some((name) => isFor(rule, name)));
  const { tool, argument } = readings.at(-1)!;
  if (fits(BASIC_TOOLS)) return undefined;
  if (argument && !/^[*{]/.test(argument) && fits(tools)) {
    return `its pattern is tried on the tool's arguments as JSON. Write ${tool}(*${argument}*).`;
  }
  if (fits(tools)) return undefined;

  // One config serves many jobs, of which only some may have a server. A name one letter off is a slip all the same.
  const server = serverOf(tool);
  const namesPresentServer = tools.map(serverOf).some((other) => server && other && distance(other, server) <= 1);
  const isOptional = server
    ? !namesPresentServer || (tool.includes("*") && tools.some((other) => serverOf(other) === server))
    : tool.includes("*");
  if (isOptional) return undefined;
  const advice = didYouMean(tool, tools) || ` If only some jobs have that tool, write ${tool}*.`;
  return `this job has no tool named ${tool}.${advice}`;
}

/** Throws for a rule that can match no call: whoever wrote it believes that it holds. */
export function assertRulesFit(
  rules: { allow: readonly string[]; deny: readonly string[] },
  offered: readonly string[],
): void {
  const tools = [...BASIC_TOOLS, ...OPTIONAL_TOOLS, ...offered];
  for (const effect of ["deny", "allow"] as const) {
    for (const text of rules[effect]) {
      const problem = problemWith(readingsOf(text, effect), tools);
      if (problem) throw new UsageError(`The ${effect} rule ${text} can match nothing: ${problem}`);
    }
  }
}
