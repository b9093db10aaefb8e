import { SETTINGS } from "../job/settings/index.ts";
import { CONFIG_SETTINGS } from "../job/settings/config.ts";
import { INPUT_SETTINGS } from "../job/settings/input.ts";
import { LIMIT_SETTINGS } from "../job/settings/limits.ts";
import { MCP_SETTINGS } from "../job/settings/mcp.ts";
import { MODEL_SETTINGS } from "../job/settings/model.ts";
import { OPENAPI_SETTINGS } from "../job/settings/openapi.ts";
import { OUTPUT_SETTINGS } from "../job/settings/output.ts";
import { SAFETY_SETTINGS } from "../job/settings/safety.ts";
import { SESSION_SETTINGS } from "../job/settings/session.ts";
import { flagName, type Setting, type SettingTable } from "../job/settings/setting.ts";
import { TOOL_SETTINGS } from "../job/settings/tools.ts";
import { VERIFY_SETTINGS } from "../job/settings/verify.ts";
import { WORKTREE_SETTINGS } from "../job/settings/worktree.ts";
import type { Argument, Command } from "./command.ts";

// Commands as help, completions and the reference show them.

export interface Flag {
  /** Without the dashes. */
  name: string;
  setting: Setting;
}

export interface Outline {
  /** Such as `phi mcp add`. */
  path: string;
  /** The last word of `path`. */
  name: string;
  command: Command;
  flags: Flag[];
  children: Outline[];
}

const { report, meta, trust } = SETTINGS;

/** A setting is shown in the first group that has it. */
const GROUPS: Record<string, SettingTable> = {
  Input: INPUT_SETTINGS,
  Model: MODEL_SETTINGS,
  Output: { ...OUTPUT_SETTINGS, report, meta },
  "Done means": VERIFY_SETTINGS,
  Limits: LIMIT_SETTINGS,
  Safety: { ...SAFETY_SETTINGS, trust, ...WORKTREE_SETTINGS },
  Tools: { ...TOOL_SETTINGS, ...MCP_SETTINGS, ...OPENAPI_SETTINGS },
  Session: SESSION_SETTINGS,
  Config: CONFIG_SETTINGS,
};

const OWN_GROUP = "Options";
const MAX_UNGROUPED = 15;

/** Loads a command and all below it. */
export async function outline(command: Command, path: string): Promise<Outline> {
  const flags = Object.entries(command.flags ?? {}).flatMap(([key, setting]) => {
    const name = flagName(key, setting);
    return name ? [{ name, setting }] : [];
  });
  const children = await Promise.all(
    Object.entries(command.subCommands ?? {}).map(async ([name, load]) => outline(await load(), `${path} ${name}`)),
  );
  return { path, name: path.slice(path.lastIndexOf(" ") + 1), command, flags, children };
}

/** A command and all below it, parents first. */
export function flatten(tree: Outline): Outline[] {
  return [tree, ...tree.children.flatMap(flatten)];
}

/** The command's own flags come first. A few flags stay in one group. */
export function groupFlags(flags: readonly Flag[]): [title: string, flags: Flag[]][] {
  const titles = Object.keys(GROUPS);
  const groupOf = ({ setting }: Flag): string =>
    (flags.length > MAX_UNGROUPED && titles.find((title) => Object.values(GROUPS[title]!).includes(setting))) ||
    OWN_GROUP;
  const rank = (title: string): number => titles.indexOf(title);
  return [...Map.groupBy(flags, groupOf)].sort(([a], [b]) => rank(a) - rank(b));
}

/** Such as `-m, --model BACKEND/ID`. */
export function flagSyntax({ name, setting: { alias, kind, value = "VALUE" } }: Flag): string {
  return `${alias ? `-${alias}, ` : ""}--${name}${kind === "toggle" ? "" : ` ${value}`}`;
}

export function argumentSyntax({ name, variadic }: Argument): string {
  return variadic ? `${name}...` : name;
}

export function shownDefault({ shownDefault: shown, default: value }: Setting): string | undefined {
  return shown ?? (typeof value === "string" || typeof value === "number" ? String(value) : undefined);
}

export function describeFlag({ setting }: Flag): string {
  const fallback = shownDefault(setting);
  return `${setting.help}${setting.kind === "list" ? " (repeatable)" : ""}${fallback ? ` (default: ${fallback})` : ""}`;
}
