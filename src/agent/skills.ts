import { existsSync, readdirSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import * as z from "zod";
import { defineTool, type Tool } from "../core/tool.ts";
import { linksToCredential } from "../safety/permissions/home.ts";
import { once } from "../util/async.ts";
import { fileProblem, messageOf } from "../util/errors.ts";
import { foldersFromRepositoryRoot, phiHome, userHome } from "../util/folders.ts";
import { isWithin, namesIn, statOf } from "../util/paths.ts";
import type { Env } from "../util/types.ts";
import { BUNDLED_SKILLS } from "./bundled-skills.ts";
import type { PromptSection } from "./options.ts";
import { readSkill, type Skill } from "./skill-file.ts";

const FILE_NAME = "SKILL.md";
const MAX_SKILLS_IN_FOLDER = 1000;
/** Skills may be sorted into folders, as in `skills/docs/changelog`. */
const MAX_DEPTH = 4;
const MAX_FOLDERS_VISITED = 5000;
/** A longer list would cost more on each turn than one search does. */
const MAX_LIST_BYTES = 8 * 1024;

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

/** The bundled skills, then those of the home folder, the project and `dirs`. A later one replaces its namesake. */
export function loadSkills(sources: SkillSources = {}): Skill[] {
  const { cwd = process.cwd(), env = process.env, warn = () => {} } = sources;
  const given = (sources.dirs ?? []).map((dir) => resolve(cwd, dir));
  const usual = sources.isolated ? [] : usualFolders(resolve(cwd), env).filter((dir) => existsSync(dir));
  const skills = new Map(BUNDLED_SKILLS.map((skill) => [skill.name, skill]));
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
  let visited = 0;
  // A skill's own folders hold its resources, and are not searched.
  const below = (folder: string, names: string[], depth: number): string[] => {
    if (names.length > MAX_SKILLS_IN_FOLDER) throw new Error(`it has more than ${MAX_SKILLS_IN_FOLDER} entries`);
    if ((visited += names.length) > MAX_FOLDERS_VISITED) throw new Error("it holds too many files that are no skills");
    return names.sort().flatMap((name) => {
      const path = join(folder, name);
      const isSearched = depth < MAX_DEPTH && name !== ".git" && name !== "node_modules";
      return fileIn(path) ?? (isSearched ? below(path, namesIn(path), depth + 1) : []);
    });
  };
  try {
    const own = fileIn(dir);
    return [...(own ? [own] : []), ...below(dir, readdirSync(dir), own ? MAX_DEPTH : 1)];
  } catch (error) {
    warn(`Skipped the skills in ${dir}: ${fileProblem(error)}.`);
    return [];
  }
}

function isOffered(skill: Skill): boolean {
  const disabled = skill.frontMatter["disable-model-invocation"];
  return (
    !BUNDLED_SKILLS.includes(skill) && disabled !== true && !(typeof disabled === "string" && /^true$/i.test(disabled))
  );
}

/**
 * Tells the model of the skills, if it has a `read` tool to load them with. By default, those of its workspace. In
 * place of a long list it gets a tool to search them.
 */
export function skillsSection(skills?: readonly Skill[], sources?: Pick<SkillSources, "isolated">): PromptSection {
  return (run) => {
    if (!run.tools.some(({ name }) => name === "read")) return "";
    const { cwd, env } = run.workspace;
    const all = skills ?? loadSkills({ ...sources, cwd, env, warn: (message) => run.notice("warning", message) });
    const offered = all.filter(isOffered);
    if (offered.length === 0) return "";
    // The project's are named from the working directory, so that the prompt is the same in each copy of it.
    const [root = cwd] = foldersFromRepositoryRoot(cwd);
    const element = ({ location, ...skill }: Skill): string =>
      skillElement({ ...skill, location: isWithin(location, root) ? relative(cwd, location) : location });
    const advice =
      "When a skill fits the task, read its file first and follow it. Paths in it are relative to its folder.";
    const list = ["<available_skills>", ...offered.map(element), "</available_skills>"].join("\n");
    if (Buffer.byteLength(list) <= MAX_LIST_BYTES) return `${advice}\n${list}`;
    run.tools = [...run.tools, findSkills(offered, element)];
    return `There are ${offered.length} skills, which are instructions for particular tasks. Search them with find_skills before you start. ${advice}`;
  };
}

function findSkills(skills: readonly Skill[], element: (skill: Skill) => string): Tool {
  const index = once(async () => new (await import("../../tools/search-index.ts")).SearchIndex(skills));
  return defineTool({
    name: "find_skills",
    description: "Search the skills. Gives the best matches, with the files to read.",
    readOnly: true,
    input: z.object({ query: z.string().describe("The task, in a few words, or a skill's exact name") }),
    detail: ({ query }) => query,
    run: async ({ query }) => (await index()).search(query).map(element).join("\n") || "No skill matches.",
  });
}

function skillElement(skill: Skill): string {
  const escape = (text: string): string => text.replace(/[<>&]/g, (character) => Bun.escapeHTML(character));
  const fields = (["name", "description", "location"] as const).map((tag) => `<${tag}>${escape(skill[tag])}</${tag}>`);
  return `<skill>${fields.join("")}</skill>`;
}
