import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import * as z from "zod";
import { defineTool, type Tool } from "../core/tool.ts";
import { credentialLinkCheck } from "../safety/permissions/home.ts";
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
/** A list of more would be too long anyway. */
const MAX_READ_AT_START = 100;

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

/** Skills whose files have been found but not yet read. */
export interface SkillCatalog {
  /** Of the folders that hold them, which as a rule are the skills' own. */
  names: ReadonlySet<string>;
  /** Reads them on the first call. */
  load(): readonly Skill[];
}

/** The bundled skills, then those of the home folder, the project and `dirs`. A later one replaces its namesake. */
export function loadSkills(sources: SkillSources = {}): Skill[] {
  return [...discoverSkills(sources).load()];
}

export function discoverSkills(sources: SkillSources): SkillCatalog {
  const { cwd = process.cwd(), env = process.env, warn = () => {} } = sources;
  const given = (sources.dirs ?? []).map((dir) => resolve(cwd, dir));
  const usual = sources.isolated ? [] : usualFolders(resolve(cwd), env).filter((dir) => existsSync(dir));
  const locations = [...new Set([...usual, ...given])].flatMap((dir) => skillFilesIn(dir, warn));
  function load(): Skill[] {
    const linksToCredential = credentialLinkCheck({ cwd, env });
    const skills = new Map(BUNDLED_SKILLS.map((skill) => [skill.name, skill]));
    for (const location of locations) {
      try {
        if (linksToCredential(location)) throw new Error(`${location} leads into a credential store.`);
        const skill = readSkill(location, warn);
        skills.set(skill.name, skill);
      } catch (error) {
        warn(`Skipped a skill. ${messageOf(error)}`);
      }
    }
    return [...skills.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }
  return { names: new Set(locations.map((location) => basename(dirname(location)))), load: once(load) };
}

export function allSkills(skills: readonly Skill[] | SkillCatalog): readonly Skill[] {
  return "load" in skills ? skills.load() : skills;
}

/** Whether they are so many that reading them is put off until the model searches them. */
function isLibrary(skills: readonly Skill[] | SkillCatalog): skills is SkillCatalog {
  return "load" in skills && skills.names.size > MAX_READ_AT_START;
}

/** The bundled skills that are among these, and that no namesake replaces. */
export function bundledAmong(skills: readonly Skill[] | SkillCatalog = BUNDLED_SKILLS): Skill[] {
  return BUNDLED_SKILLS.filter((skill) =>
    isLibrary(skills) ? !skills.names.has(skill.name) : allSkills(skills).includes(skill),
  );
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
export function skillsSection(
  skills?: readonly Skill[] | SkillCatalog,
  sources?: Pick<SkillSources, "isolated">,
): PromptSection {
  return (run) => {
    if (!run.tools.some(({ name }) => name === "read")) return "";
    const { cwd, env } = run.workspace;
    const all = skills ?? discoverSkills({ ...sources, cwd, env, warn: (message) => run.notice("warning", message) });
    const offered = (): Skill[] => allSkills(all).filter(isOffered);
    const few = isLibrary(all) ? undefined : offered();
    if (few?.length === 0) return "";
    // The project's are named from the working directory, so that the prompt is the same in each copy of it.
    const [root = cwd] = foldersFromRepositoryRoot(cwd);
    const element = ({ location, ...skill }: Skill): string =>
      skillElement({ ...skill, location: isWithin(location, root) ? relative(cwd, location) : location });
    const advice =
      "When a skill fits the task, read its file first and follow it. Paths in it are relative to its folder.";
    const list = few && ["<available_skills>", ...few.map(element), "</available_skills>"].join("\n");
    if (list && Buffer.byteLength(list) <= MAX_LIST_BYTES) return `${advice}\n${list}`;
    run.tools = [...run.tools, findSkills(offered, element)];
    return `There are many skills, which are instructions for particular tasks. Search them with find_skills before you start. ${advice}`;
  };
}

function findSkills(skills: () => Skill[], element: (skill: Skill) => string): Tool {
  const index = once(async () => new (await import("../../tools/search-index.ts")).SearchIndex(skills()));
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
