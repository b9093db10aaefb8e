import { existsSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { AGENT_SETTINGS } from "../safety/permissions/filesystem-policy.ts";
import { readingsOf } from "../safety/permissions/other-spellings.ts";
import { escapeGlob } from "../safety/permissions/rule-syntax.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { readUserText } from "../util/files.ts";
import { foldersFromRepositoryRoot, userHome } from "../util/folders.ts";
import { asSentence } from "../util/text.ts";
import { isObject } from "../util/types.ts";
import type { SettingsSource } from "./index.ts";

/** The keys under which Claude Code, Cursor and Gemini CLI list what they refuse. */
const DENY_LISTS = [["permissions", "deny"], ["tools", "exclude"], ["excludeTools"]];

/** A file that cannot be read may hold a rule, so the job does not start without it. */
function denyRulesIn(path: string): string[] {
  const unreadable = (problem: string): UsageError =>
    new UsageError(`Cannot read the deny rules in ${path}: ${asSentence(problem)} Mend it, or pass --isolated.`);
  const text = readUserText(path);
  let content: unknown;
  try {
    content = text.trim() ? Bun.JSONC.parse(text) : {};
  } catch (error) {
    throw unreadable(messageOf(error));
  }
  return DENY_LISTS.flatMap((keys) => {
    const list = [keys.reduce((holder, key) => (isObject(holder) ? holder[key] : undefined), content) ?? []].flat();
    if (list.every((rule) => typeof rule === "string")) return list;
    throw unreadable(`${keys.join(".")} must be a list of rules`);
  });
}

/** The deny rules in other agents' settings, in phi's spelling. They only narrow, so they need no trust. */
export function inheritedDenyRules(cwd: string, source: SettingsSource): string[] {
  const home = userHome(source.env);
  const files = [
    ...[...AGENT_SETTINGS, ".cursor/cli-config.json"].map((name) => ({ path: join(home, name), project: cwd })),
    ...foldersFromRepositoryRoot(cwd).flatMap((project) =>
      AGENT_SETTINGS.map((name) => ({ path: join(project, name), project })),
    ),
  ].filter(({ path }) => existsSync(path));

  const translate = (text: string, project: string): string[] =>
    readingsOf(text, "deny").flatMap(({ tool, argument }) => {
      if (argument === undefined) return tool;
      const isInProject = (tool === "read" || tool === "write") && !isAbsolute(argument) && !/^[~$]/.test(argument);
      const patterns = isInProject ? [argument, join(escapeGlob(relative(cwd, project)), argument)] : [argument];
      return patterns.map((pattern) => `${tool}(${pattern})`);
    });
  const rules = files.flatMap(({ path, project }) =>
    denyRulesIn(path).flatMap((text) => {
      try {
        return translate(text, project);
      } catch (error) {
        source.notice({ level: "warning", message: `Skipped a deny rule in ${path}. ${messageOf(error)}` });
        return [];
      }
    }),
  );
  return [...new Set(rules)];
}
