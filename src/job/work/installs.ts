import { parseRule } from "../../safety/permissions/rule-syntax.ts";
import { readScript } from "../../safety/permissions/shell.ts";

/** Package managers at work on their own folders. */
const INSTALL = new RegExp(
  `^(?:\\S*/)?(?:${[
    "(?:npm|pnpm|yarn|bun)(?: -\\S+(?: [^-]\\S*)??)* (?:install|i|ci|add|update|up|upgrade|remove|rm|uninstall|dedupe)",
    "yarn$",
    "(?:pip3?|python[\\d.]* -m pip|uv pip) (?:install|uninstall|sync)",
    "(?:uv|poetry|pdm|pipenv) (?:sync|add|remove|install|update|lock)",
    "(?:python[\\d.]* -m|uv) venv",
    "cargo (?:fetch|add|update|vendor)",
    "go (?:get|mod)",
    "(?:bundle|composer|pod) (?:install|update|add|require)",
    "mix deps\\.\\w+",
    "dotnet (?:restore|add)",
  ].join("|")})(?: |$)`,
);
/** What models put around a command, and which writes only to files that it names. */
const GLUE = /^(?:cd|echo|printf|sed|rm|cat|head|tail|grep|ls|true|source|\.|git (?:status|diff))(?: |$)/;
/** Models go straight on to see whether the install worked, and running it again alone would change nothing. */
const TRIAL = new RegExp(
  `^(?:\\S*/)?(?:${[
    "(?:npm|pnpm|yarn|bun) (?:(?:run )?test|ls|list|why)",
    "(?:npx |(?:pnpm|yarn)(?: exec)? )(?:vitest|jest|mocha)",
    "(?:python[\\d.]* -m |(?:uv|poetry|pdm|pipenv) run )?(?:pytest|unittest)",
    "(?:pip3?|python[\\d.]* -m pip|uv pip) (?:list|show|freeze|check)",
    "(?:cargo|go|mix|dotnet) test",
  ].join("|")})(?: |$)`,
);
/** The project's own lists of dependencies, and not those of an installed package. */
const DEPENDENCY_LIST =
  /^(?!.*(?:node_modules|site-packages|vendor)\/)(?:.*\/)?(?:package\.json|(?:requirements|constraints)[\w./-]*\.(?:txt|in)|pyproject\.toml|Cargo\.toml|go\.mod|Gemfile|composer\.json)$/;
/** What models remove to install afresh: the whole of an installation, a cache in it, or a lock file. */
const CLEARED = /(?:^|\/)(?:node_modules(?:\/\.[\w*-]+)?|\.?venv|[\w-]+-lock\.(?:json|yaml)|\w+\.lock)\/?$/;

export function isAllowedVerbatim(command: string, allow: readonly string[]): boolean {
  return allow.some((rule) => parseRule(rule).argument === command.trim());
}

/** Whether a command only lists, installs and tries dependencies, or is one that the user allowed word for word. */
export function isInstall(command: string, allow: readonly string[]): boolean {
  if (isAllowedVerbatim(command, allow)) return true;
  const { understood, commands, files, operands } = readScript(command);
  const parts = commands.map((part) => part.replace(/^(?:\w+=\S* +)*(?:timeout \d+\w? +)?/, "").replace(/\s+/g, " "));
  const writes = [...files, ...operands].some(
    ({ kind, path }) => kind === "write" && !DEPENDENCY_LIST.test(path) && !CLEARED.test(path),
  );
  return (
    understood &&
    !writes &&
    parts.some((part) => INSTALL.test(part)) &&
    parts.every((part) => [INSTALL, GLUE, TRIAL].some((pattern) => pattern.test(part)))
  );
}
