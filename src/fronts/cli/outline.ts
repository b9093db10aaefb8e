import { type Command, resolveCommand } from "../../command/command.ts";
import { flagName, type Group, type Setting } from "../../settings/setting.ts";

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

const GROUPS: Group[] = ["Input", "Model", "Output", "Done means", "Limits", "Safety", "Tools", "Session", "Config"];
const OWN_GROUP = "Options";
const MAX_UNGROUPED = 15;

/** Loads a command and all below it. */
export async function outline(command: Command, path: string): Promise<Outline> {
  const flags = Object.entries(command.flags ?? {}).flatMap(([key, setting]) => {
    const name = flagName(key, setting);
    return name ? [{ name, setting }] : [];
  });
  const children = await Promise.all(
    Object.entries(command.subCommands ?? {}).map(async ([name, entry]) =>
      outline(await resolveCommand(entry), `${path} ${name}`),
    ),
  );
  return { path, name: path.slice(path.lastIndexOf(" ") + 1), command, flags, children };
}

/** A command and all below it, parents first. */
export function flatten(tree: Outline): Outline[] {
  return [tree, ...tree.children.flatMap(flatten)];
}

/** The command's own flags come first. A few flags stay in one group. */
export function groupFlags(flags: readonly Flag[]): [title: string, flags: Flag[]][] {
  const groupOf = ({ setting }: Flag): string => (flags.length > MAX_UNGROUPED && setting.group) || OWN_GROUP;
  const rank = (title: string): number => GROUPS.findIndex((group) => group === title);
  return [...Map.groupBy(flags, groupOf)].sort(([a], [b]) => rank(a) - rank(b));
}

/** Such as `-m, --model BACKEND/ID`. */
export function flagSyntax({ name, setting: { alias, kind, value = "VALUE" } }: Flag): string {
  return `${alias ? `-${alias}, ` : ""}--${name}${kind === "toggle" ? "" : ` ${value}`}`;
}

/** Each with its name as help shows it, such as `PROMPT...`. */
export function argumentsOf({ args = {} }: Command): { name: string; help: string; optional: boolean }[] {
  return Object.entries(args).map(([name, { description, variadic, required }]) => ({
    name: name.toUpperCase() + (variadic ? "..." : ""),
    help: description,
    optional: !required,
  }));
}

export function shownDefault({ shownDefault: shown, default: value }: Setting): string | undefined {
  return shown ?? (typeof value === "string" || typeof value === "number" ? String(value) : undefined);
}

export function describeFlag({ setting }: Flag): string {
  const fallback = shownDefault(setting);
  return `${setting.help}${setting.kind === "list" ? " (repeatable)" : ""}${fallback ? ` (default: ${fallback})` : ""}`;
}
