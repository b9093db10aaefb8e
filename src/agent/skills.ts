// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- a wildcard module cannot be imported
/// <reference path="./skill-files.d.ts" />
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import fixFailingCheck from "../../skills/fix-failing-check/SKILL.md" with { type: "file" };
import reviewDiff from "../../skills/review-diff/SKILL.md" with { type: "file" };
import writeCommitMessage from "../../skills/write-commit-message/SKILL.md" with { type: "file" };
import { linksToCredential } from "../safety/permissions/filesystem-policy.ts";
import { fileProblem, messageOf } from "../util/errors.ts";
import { foldersFromRepositoryRoot, phiHome, userHome } from "../util/folders.ts";
import { namesIn, statOf } from "../util/paths.ts";
import type { Env } from "../util/types.ts";
import type { PromptSection } from "./options.ts";
import { readSkill, type Skill } from "./skill-file.ts";

const FILE_NAME = "SKILL.md";
const MAX_SKILLS_IN_FOLDER = 1000;

export interface SkillSources {
  /** The process's own by default. */
  cwd?: string;
  env?: Env;
  /** Further folders of skills, or folders of one skill. */
  dirs?: readonly string[];
  /** Take nothing from the home folder or the project. */
  isolated?: boolean;
  /** Hears of each skill that was skipped or is amiss, with its file and the reason. */
  warn?: (message: string) => void;
}

function bundled(name: string, description: string, location: string): Skill {
  return { name, description, location, frontMatter: { name, description } };
}

/** Their front matter is repeated here so that start-up reads and parses nothing. A test keeps the two alike. */
const BUNDLED = [
  bundled("fix-failing-check", "Fix a failing test, build or lint check.", fixFailingCheck),
  bundled("review-diff", "Review a diff or pull request for defects.", reviewDiff),
  bundled("write-commit-message", "Write a commit or pull-request message.", writeCommitMessage),
];

/** The bundled skills, then those of the home folder, the project and `dirs`. A later one replaces its namesake. */
export function loadSkills(sources: SkillSources = {}): Skill[] {
  const { cwd = process.cwd(), env = process.env, warn = () => {} } = sources;
  const given = (sources.dirs ?? []).map((dir) => resolve(cwd, dir));
  const usual = sources.isolated ? [] : usualFolders(resolve(cwd), env).filter((dir) => existsSync(dir));
  const skills = new Map(BUNDLED.map((skill) => [skill.name, skill]));
  for (const location of [...new Set([...usual, ...given])].flatMap((dir) => skillFilesIn(dir, warn))) {
    try {
      if (linksToCredential(location, { cwd, env })) throw new Error(`${location} leads into a credential store.`);
      const skill = readSkill(location, warn);
      skills.set(skill.name, skill);
    } catch (error) {
      warn(`Skipped a skill. ${messageOf(error)}`);
    }
  }
  return [...skills.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function usualFolders(cwd: string, env: Env): string[] {
  const inside = (root: string, phiDir: string): string[] =>
    [join(root, ".claude"), join(root, ".agents"), phiDir].map((dir) => join(dir, "skills"));
  const project = foldersFromRepositoryRoot(cwd).flatMap((root) => inside(root, join(root, ".phi")));
  return [...inside(userHome(env), phiHome(env)), ...project];
}

/** A link that leads nowhere counts as found, so that reading it says what is wrong. */
function fileIn(folder: string): string | undefined {
  const usual = join(folder, FILE_NAME);
  if (statOf(usual) || (statOf(folder) && !existsSync(folder))) return usual;
  const name = namesIn(folder).find((other) => other.toLowerCase() === FILE_NAME.toLowerCase());
  return name && join(folder, name);
}

function skillFilesIn(dir: string, warn: (message: string) => void): string[] {
  try {
    const names = readdirSync(dir).sort();
    if (names.length > MAX_SKILLS_IN_FOLDER) throw new Error(`it has more than ${MAX_SKILLS_IN_FOLDER} entries`);
    return [dir, ...names.map((name) => join(dir, name))].flatMap((folder) => fileIn(folder) ?? []);
  } catch (error) {
    warn(`Skipped the skills in ${dir}: ${fileProblem(error)}.`);
    return [];
  }
}

/** Tells the model of the skills, if it has a `read` tool to load them with. By default, those of its workspace. */
export function skillsSection(skills?: readonly Skill[], sources?: Pick<SkillSources, "isolated">): PromptSection {
  return (run) => {
    if (!run.tools.some(({ name }) => name === "read")) return "";
    const { cwd, env } = run.workspace;
    const all = skills ?? loadSkills({ ...sources, cwd, env, warn: (message) => run.notice("warning", message) });
    const offered = all.filter(({ frontMatter }) => !/^true$/i.test(String(frontMatter["disable-model-invocation"])));
    if (offered.length === 0) return "";
    return [
      "When a skill fits the task, read its file first and follow it. Paths in it are relative to its folder.",
      "<available_skills>",
      ...offered.map(skillElement),
      "</available_skills>",
    ].join("\n");
  };
}

function skillElement(skill: Skill): string {
  const escape = (text: string): string => text.replace(/[<>&]/g, (character) => Bun.escapeHTML(character));
  const fields = (["name", "description", "location"] as const).map((tag) => `<${tag}>${escape(skill[tag])}</${tag}>`);
  return `<skill>${fields.join("")}</skill>`;
}
