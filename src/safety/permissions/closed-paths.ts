import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExecResult } from "../../core/workspace.ts";
import { userHome } from "../../util/folders.ts";
import type { Env } from "../../util/types.ts";
import { registryConfigs } from "../secrets/registry-config.ts";
import type { PermissionRules } from "./permission-rules.ts";

const SCANNED_LENGTH = 4096;
const MAX_PATHS = 50;
/** A pipeline, or a list of commands, can end well after one part failed. */
const FAILURE = /no such file|permission denied|not found|ENOENT|EACCES/i;
/** pip asks for a user's name, and fails for lack of a terminal. */
const REFUSED_LOGIN = /(?:\b|_)E?40[13]\b|unauthorized|ENEEDAUTH|^User for |EOF when reading a line/im;
const PATH = /(?<![\w.])(~|\$HOME|\$\{HOME\})?(\/[^\s'"`‘’:;,|&<>()]+)/g;

/** To a command, a closed file looks missing. This names the first one that a failed command mentions. */
export function closedPathNote(
  command: string,
  { exitCode, output }: ExecResult,
  { permissions, env, withheldLogins }: { permissions: PermissionRules; env: Env; withheldLogins: () => string[] },
): string | undefined {
  const end = output.slice(-SCANNED_LENGTH);
  if (exitCode === 0 && !FAILURE.test(end)) return undefined;
  const home = userHome(env);
  const mentioned = [...`${command.slice(0, SCANNED_LENGTH)} ${end}`.matchAll(PATH)].map(([, inHome, path = ""]) =>
    inHome ? join(home, path) : path,
  );
  for (const path of [...new Set(mentioned)].filter((one) => one.startsWith(`${home}/`)).slice(0, MAX_PATHS)) {
    const permission = existsSync(path) && permissions.judgeFile({ kind: "read", path });
    if (permission && permission.status === "ask") {
      return `Commands cannot read ${path}: ${permission.reason}. To allow it, pass ${permission.flag}`;
    }
  }
  if (!REFUSED_LOGIN.test(end)) return undefined;
  const [variable] = withheldLogins();
  if (variable) {
    return `Commands do not get the login in ${variable}. Pass --setup-env ${variable} for --setup, or --env ${variable} for every command.`;
  }
  for (const { path } of registryConfigs(env)) {
    const permission = permissions.judgeFile({ kind: "read", path });
    if (permission.status !== "ask") continue;
    return `Commands get ${path} without its logins. Refer to a variable there and pass that with --setup-env or --env, or pass ${permission.flag}`;
  }
  return undefined;
}
