// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- a wildcard module cannot be imported
/// <reference path="./skill-files.d.ts" />
import fixFailingCheck from "../../skills/fix-failing-check/SKILL.md" with { type: "file" };
import reviewDiff from "../../skills/review-diff/SKILL.md" with { type: "file" };
import writeCommitMessage from "../../skills/write-commit-message/SKILL.md" with { type: "file" };
import type { UserMessage } from "../core/messages.ts";
import { readUserText } from "../util/files.ts";
import { type Skill, splitFrontMatter } from "./skill-file.ts";

/** A longer prompt brings its own instructions. */
const MAX_PROMPT_LENGTH = 400;

function bundled(name: string, description: string, location: string): Skill {
  return { name, description, location, frontMatter: { name, description } };
}

/**
 * Each skill with the prompts that it fits. The front matter is repeated here so that start-up reads and parses
 * nothing, and a test keeps the two alike.
 */
const FITS = new Map([
  [
    bundled("fix-failing-check", "Fix a failing test, build or lint check.", fixFailingCheck),
    /^(?:please )?(?:fix|repair)(?: \S+){0,2} (?:failing|broken|red)(?: \S+)? (?:tests?|builds?|checks?|lint|CI)\b/i,
  ],
  [
    bundled("review-diff", "Review a diff or pull request for defects.", reviewDiff),
    /^(?:please )?review (?:this\W*$|(?:\S+ ){0,3}(?:diff|changes?|patch|branch|commits?|PR|MR|(?:pull|merge) request)\b)/i,
  ],
  [
    bundled("write-commit-message", "Write a commit or pull-request message.", writeCommitMessage),
    /^(?:please )?(?:write|draft|suggest|generate)(?: \S+){0,3} (?:commit|PR|pull.request) (?:message|description)\b/i,
  ],
]);

export const BUNDLED_SKILLS = [...FITS.keys()];

/**
 * The text of the bundled skill that fits a prompt, if that is among `skills`. It goes with the prompt, since reading
 * it would cost a turn, and its path inside phi's binary would pass for one of the project's.
 */
export function fittingSkill(prompt: UserMessage, skills: readonly Skill[]): string {
  const task = prompt.content.findLast((block) => block.type === "text")?.text.trim() ?? "";
  const skill = task.length <= MAX_PROMPT_LENGTH && skills.find((each) => FITS.get(each)?.test(task));
  if (!skill) return "";
  const { body } = splitFrontMatter(readUserText(skill.location));
  return `<advice>\nphi's general advice for such a task. The task and the project's instructions come first.\n\n${body}\n</advice>`;
}
