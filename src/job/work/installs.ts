import { parseRule } from "../../safety/permissions/rule-syntax.ts";
import { readScript } from "../../safety/permissions/shell.ts";

/** Package managers at work on their own folders. */
const INSTALL = new RegExp(
  `^(?:\\S*/)?(?:${[
    "(?:npm|pnpm|yarn|bun)(?: -\\S+(?: [^-]\\S*)??)* (?:install|i|ci|add|update|up|upgrade|remove|rm|uninstall|dedupe)",
    "yarn$",
    "(?:pip3?|python[\\d.]* -m pip|uv pip) (?:install|uninstall|sync)",
    "(?:uv|poetry|pdm|pipenv) (?:sync|add|remove|install|update|lock)",
    "cargo (?:fetch|add|update|vendor)",
    "go (?:get|mod)",
    "(?:bundle|composer|pod) (?:install|update|add|require)",
    "mix deps\\.\\w+",
    "dotnet (?:restore|add)",
  ].join("|")})(?: |$)`,
);
/** What models put around a command, and which writes nothing. */
const GLUE = /^(?:cd|echo|cat|head|tail|grep|ls|true|source|\.)(?: |$)/;

/** Whether a command does nothing but install dependencies, or is one that the user allowed word for word. */
export function isInstall(command: string, allow: readonly string[]): boolean {
  if (allow.some((rule) => parseRule(rule).argument === command.trim())) return true;
  const { understood, commands, files } = readScript(command);
  const parts = commands.map((part) => part.replace(/^(?:\w+=\S* +)*(?:timeout \d+\w? +)?/, "").replace(/\s+/g, " "));
  const writes = files.some(({ kind, path }) => kind === "write" && path !== "/dev/null");
  return (
    understood &&
    !writes &&
    parts.some((part) => INSTALL.test(part)) &&
    parts.every((part) => INSTALL.test(part) || GLUE.test(part))
  );
}
