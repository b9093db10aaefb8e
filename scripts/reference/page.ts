import type { Definition, Schema } from "ts-json-schema-generator";
import { SETTINGS } from "../../src/features/index.ts";
import { synopsis } from "../../src/fronts/cli/help.ts";
import {
  argumentsOf,
  describeFlag,
  type Flag,
  flagSyntax,
  flatten,
  groupFlags,
  type Outline,
  outline,
  shownDefault,
} from "../../src/fronts/cli/outline.ts";
import { ROOT } from "../../src/fronts/cli/root.ts";
import { flagName, type Setting } from "../../src/settings/setting.ts";
import { CONFIG_KEYS } from "./config-schema.ts";
import { EVENTS, EXIT_CODES, VARIABLES } from "./facts.ts";

const KINDS: Record<Setting["kind"], string> = { toggle: "switch", option: "value", list: "list", section: "map" };
const STAMP_FIELDS = ["type", "sessionId", "loopId", "seq", "timestamp"];
/** A command that shares more flags than this with `phi run` only says which it lacks. */
const MAX_REPEATED_FLAGS = 15;

function code(text: string): string {
  return `\`${text}\``;
}

/** Help is plain text, in which these characters mean nothing. */
function plain(text: string): string {
  return text.replace(/[*<[]|\b_|_\b/g, "\\$&");
}

function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length > 0 ? [headings, headings.map(() => "---"), ...rows].map(line).join("\n") : "";
}

function flagTables(flags: Flag[]): string[] {
  return groupFlags(flags).map(([title, group]) =>
    table(
      [title, "Meaning"],
      group.map((flag) => [code(flagSyntax(flag)), plain(describeFlag(flag))]),
    ),
  );
}

function flagSection(page: Outline, run: Outline): string[] {
  const isIn = ({ flags }: Outline, { setting }: Flag): boolean => flags.some((flag) => flag.setting === setting);
  const own = page.flags.filter((flag) => !isIn(run, flag));
  if (page === run || page.flags.length - own.length <= MAX_REPEATED_FLAGS) return flagTables(page.flags);
  const lacking = run.flags.filter((flag) => !isIn(page, flag) && !own.some(({ name }) => name === flag.name));
  const but = lacking.length > 0 ? `, except ${lacking.map(({ name }) => code(`--${name}`)).join(", ")}` : "";
  return [...flagTables(own), `It takes the flags of [\`phi run\`](#phi-run)${but}.`];
}

function commandSection(page: Outline, run: Outline): string[] {
  const { meta, example } = page.command;
  return [
    `### ${page.path}`,
    // The version would make every release change this page.
    `${plain(meta.description.replace(/, version [\w.-]*\w/, ""))}.`,
    `Usage: ${code(synopsis(page))}`,
    `\`\`\`sh\n${example}\n\`\`\``,
    table(
      ["Argument", "Meaning"],
      argumentsOf(page.command).map(({ name, help }) => [code(name), plain(help)]),
    ),
    ...flagSection(page, run),
  ];
}

function configTable(): string {
  const rows = CONFIG_KEYS.map(([key, setting]) => {
    const flag = flagName(key, setting);
    const fallback = plain(shownDefault(setting) ?? "");
    return [code(key), KINDS[setting.kind], flag ? code(`--${flag}`) : "", fallback, plain(setting.help)];
  });
  return table(["Key", "Kind", "Flag", "Default", "Meaning"], rows);
}

function variableTable(pages: Outline[]): string {
  const settings = [SETTINGS, ...pages.map(({ command }) => command.flags ?? {})].flatMap(Object.values<Setting>);
  const declared = new Map(settings.flatMap(({ env, help }) => (env ? [[env, plain(help)]] : [])));
  const rows = [...new Map([...declared, ...Object.entries(VARIABLES)])].map(([name, text]) => [code(name), text]);
  return table(["Variable", "Meaning"], rows);
}

function eventTable({ definitions }: Schema): string {
  const variants = (definitions!.AgentEvent as Definition).anyOf as Definition[];
  const rows = Object.entries(EVENTS).map(([type, meaning]) => {
    const { properties = {}, required = [] } = variants.find(
      (variant) => (variant.properties!.type as Definition).const === type,
    )!;
    const fields = Object.keys(properties).filter((field) => !STAMP_FIELDS.includes(field));
    return [
      code(type),
      meaning,
      fields.map((field) => code(required.includes(field) ? field : `${field}?`)).join(", "),
    ];
  });
  return table(["Type", "Meaning", "Fields"], rows);
}

export async function referencePage(eventSchema: Schema): Promise<string> {
  const pages = flatten(await outline(ROOT, "phi"));
  const run = pages.find(({ path }) => path === "phi run")!;
  const commands = pages.filter(({ command }) => command.run !== undefined);
  const blocks = [
    "# Reference",
    "<!-- Written by `bun run reference`. Change the declarations, not this file. -->",
    "[Commands](#commands) · [Config](#config) · [Environment](#environment) · [Exit codes](#exit-codes) · [Events](#events)",
    "## Commands",
    "Every command takes `--help`, and `phi --version` prints the version.",
    ...commands.flatMap((page) => commandSection(page, run)),
    "## Config",
    `The keys of [\`config.yaml\`](run.md#config). A list may be given as its one item. Editors can check and complete
the file with [config.schema.json](../schemas/config.schema.json).`,
    configTable(),
    "## Environment",
    "Each backend's own variables are listed under [models](models.md#backends), and OpenTelemetry's under [metrics](metrics.md).",
    variableTable(pages),
    "## Exit codes",
    "[Running a job](run.md#exit-codes) says which one wins.",
    table(["Code", "Meaning"], EXIT_CODES),
    "## Events",
    `With \`--json\`, each line but the last fits [event.schema.json](../schemas/event.schema.json), and the last fits
[result.schema.json](../schemas/result.schema.json). Every event has ${STAMP_FIELDS.map(code).join(", ")}. A field
marked \`?\` may be absent. Later versions may add types and fields.`,
    eventTable(eventSchema),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
