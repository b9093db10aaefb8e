import { join } from "node:path";
import { withoutCode } from "../util/text.ts";

/** How the files that instruct agents are reached. Paths are absolute. */
export interface ProjectFiles {
  /** The names in a folder, or none if there is no such folder. */
  list: (folder: string) => string[];
  read: (path: string) => Promise<Blob>;
}

/** Each agent's own files. `/` at the end marks a folder of rules. Of a folder's files, one agent's are loaded. */
const CONVENTIONS = [
  ["AGENTS.md"],
  ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/", "CLAUDE.local.md"],
  ["GEMINI.md"],
  [".cursorrules", ".cursor/rules/"],
  [".github/copilot-instructions.md", ".github/instructions/"],
  [".windsurfrules", ".windsurf/rules/"],
];
const MAX_RULE_DEPTH = 3;

function rulesIn(folder: string, list: ProjectFiles["list"], depth: number = 1): string[] {
  return list(folder)
    .sort()
    .flatMap((name) => {
      if (/\.mdc?$/i.test(name)) return join(folder, name);
      return depth < MAX_RULE_DEPTH ? rulesIn(join(folder, name), list, depth + 1) : [];
    });
}

/** A folder's instruction files: those to load, and other agents' that they take the place of. */
export function instructionFiles(
  folder: string,
  { list }: ProjectFiles,
  { anyCase }: { anyCase: boolean },
): { chosen: string[]; others: string[] } {
  const listings = new Map<string, string[]>();
  const find = (parent: string, [part, ...rest]: string[]): string[] => {
    if (part === undefined) return [parent];
    if (part === "") return rulesIn(parent, list);
    const names = listings.getOrInsertComputed(parent, list);
    const isAlike = (other: string): boolean => anyCase && other.toLowerCase() === part.toLowerCase();
    const name = names.includes(part) ? part : names.find(isAlike);
    return name ? find(join(parent, name), rest) : [];
  };
  const found = CONVENTIONS.map((paths) => paths.flatMap((path) => find(folder, path.split("/"))));
  const [chosen = [], ...others] = found.filter((files) => files.length > 0);
  return { chosen, others: others.flat() };
}

/** A rule's text, and the files or occasions that its front matter limits it to. `manual`: only when asked for. */
export function readRule(text: string): { body: string; scope?: string; manual?: boolean } {
  const [whole, frontMatter] = /^---[ \t]*\n([^]*?)\n---[ \t]*(?:\n|$)/.exec(text) ?? [];
  if (!whole || !frontMatter || !/^[\w-]+:/m.test(frontMatter)) return { body: text };
  // Cursor writes globs unquoted, so this is often not YAML.
  const field = (keys: string): string =>
    (new RegExp(`^(?:${keys}):(.*(?:\\n\\s*- .*)*)`, "m").exec(frontMatter)?.[1] ?? "")
      .replace(/\n\s*- /g, " ")
      .replace(/["']|^\s*\[|]\s*$/g, "")
      .trim();
  const body = text.slice(whole.length).trim();
  // Cursor's key, or Windsurf's.
  const when = field("alwaysApply|trigger");
  if (when === "true" || when === "always_on") return { body };
  if (when === "manual") return { body, manual: true };
  const scope = field("globs|paths|applyTo") || (when ? field("description") : "");
  return scope ? { body, scope } : { body, manual: when === "false" };
}

/** What `@path` names, outside code. Most `@words` are people or packages, so the caller looks whether it is there. */
export function importsIn(text: string): string[] {
  const words = withoutCode(text).matchAll(/(?<=^|\s)@((?:\\ |[^\s`<>()])+)/g);
  return [...words].map(([, path = ""]) => path.replaceAll("\\ ", " ").replace(/[.,;:!?]+$/, ""));
}
