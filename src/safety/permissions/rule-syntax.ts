import { existsSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { realPath } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";

const MAX_RULE_LENGTH = 128 * 1024;
const GLOB_CHARACTERS = /[\\*?[\]{}!]/g;
/** What lies between the outer brackets of `Bash(rm *),Edit(a.md)`. */
const SEVERAL_RULES = /^[^("']*\)[ ,]+\w{3,}\(/;

export interface Rule {
  text: string;
  /** A glob for tool names, in lower case: `Bash(rm *)` must not silently deny nothing. */
  tool: string;
  /** A glob for the command, the path, or else the arguments as JSON. Absent for a rule on every call. */
  argument?: string;
}

export function parseRule(text: string): Rule {
  const [, tool, argument] = (text.length <= MAX_RULE_LENGTH && /^([\w*.-]+)(?:\((.+)\))?$/s.exec(text.trim())) || [];
  if (SEVERAL_RULES.test(argument ?? "")) {
    throw new UsageError(`${JSON.stringify(text.slice(0, 80))} holds several rules. Give each by itself.`);
  }
  if (tool !== undefined && argument?.trim() !== "") {
    return { text, tool: tool.toLowerCase(), argument: argument?.trim() };
  }
  throw new UsageError(
    `${JSON.stringify(text.slice(0, 80))} is not a rule. Write a tool's name with an optional pattern, such as github__*, write(docs/**) or bash(npm install *).`,
  );
}

/** `*` matches any text, and `\*` a star. It takes linear time, as no regular expression made from a rule would. */
export function matchesText(pattern: string, text: string): boolean {
  const pieces = [""];
  for (const [token] of pattern.matchAll(/\\[\\*]|[^\\*]+|./gs)) {
    if (token === "*") pieces.push("");
    else pieces[pieces.length - 1] += /^\\./.test(token) ? token.slice(1) : token;
  }
  const [first = "", ...middle] = pieces;
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}

export function isFor(rule: Rule, tool: string): boolean {
  return matchesText(rule.tool, tool.toLowerCase());
}

/** `git *` covers a bare `git` too. */
export function matchesCommand(pattern: string, command: string): boolean {
  return matchesText(pattern, command) || (pattern.endsWith(" *") && matchesText(pattern.slice(0, -2), command));
}

export function hasWildcard(pattern: string): boolean {
  return pattern.replace(/\\./gs, "").includes("*");
}

export function escapeGlob(path: string): string {
  return path.replace(GLOB_CHARACTERS, "\\$&");
}

/** A rule's path pattern as an absolute glob. */
export function absoluteGlob(pattern: string, { cwd, env }: { cwd: string; env: Env }): string {
  const inHome = /^(?:~|\$HOME|\$\{HOME\})(\/.*|)$/s.exec(pattern)?.[1];
  if (inHome === undefined) return resolve(escapeGlob(cwd), pattern);
  return resolve(escapeGlob(realPath(resolve(userHome(env)))), `.${inHome}`);
}

/** A pattern for a folder covers what is in it. */
export function matchesPath(glob: string, path: string): boolean {
  return [glob, `${glob}/**`, glob.replace(/\/\*\*$/, "")].some((form) => new Bun.Glob(form).match(path));
}

/** The files and folders that an absolute glob stands for now. A folder stands for what is in it. */
export function pathsMatching(glob: string): string[] {
  const whole = glob.replace(/(?:\/\*\*)+$/, "") || "/";
  const isLiteral = !/[*?[{]/.test(whole.replace(/\\./gs, ""));
  if (isLiteral) return [whole.replace(/\\(.)/gs, "$1")].filter((path) => existsSync(path));
  return orUndefined(() => [...new Bun.Glob(whole).scanSync({ dot: true, onlyFiles: false })]) ?? [];
}

/** The flag that allows exactly one call, quoted for a shell. */
export function allowFlag(tool: string, target?: { command: string } | { path: string; cwd: string }): string {
  if (!target) return `--allow ${tool}`;
  const inside = "path" in target ? relative(target.cwd, target.path) : "";
  const argument =
    "command" in target
      ? target.command.trim().replace(/[\\*]/g, "\\$&")
      : escapeGlob(inside === "" || /^(?:\.\.|~)/.test(inside) || isAbsolute(inside) ? target.path : inside);
  return `--allow '${`${tool}(${argument})`.replaceAll("'", "'\\''")}'`;
}
