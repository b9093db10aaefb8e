import type { Cli } from "../../command/cli.ts";
import type { Command } from "../../command/command.ts";
import { type Paint, painter } from "../../render/colors.ts";
import { argumentsOf, describeFlag, flagSyntax, groupFlags, type Outline, outline } from "./outline.ts";

type Row = [term: string, text: string];

interface Layout {
  width: number;
  /** Where the descriptions start. */
  column: number;
  paint: Paint;
}

const MIN_WIDTH = 60;
const MAX_WIDTH = 100;
/** The description of a longer term starts on the next line. */
const MAX_TERM_WIDTH = 26;

export async function help(command: Command, path: string, cli: Cli): Promise<string> {
  const page = await outline(command, path);
  const tables = tablesOf(page);
  const terms = tables.flatMap(([, rows]) => rows.map(([term]) => term.length));
  const paint = painter(cli.stdout, cli.env);
  const width = Math.min(Math.max(cli.stdout.columns || MAX_WIDTH, MIN_WIDTH), MAX_WIDTH);
  const layout = { width, column: Math.min(Math.max(0, ...terms), MAX_TERM_WIDTH) + 4, paint };
  const section = (title: string, body: string): string => `${paint("bold", title.toUpperCase())}\n${body}`;
  const parts = [
    Bun.wrapAnsi(command.meta.description, width),
    section("Usage", `  ${synopsis(page)}`),
    ...tables.map(([title, rows]) => section(title, rows.map((row) => formatRow(row, layout)).join("\n"))),
    // Examples are not wrapped, so that they can be pasted.
    section("Examples", command.example.replace(/^/gm, "  ")),
    ...(page.children.length > 0 ? [`For more, see ${path} COMMAND --help.`] : []),
  ];
  return `${parts.join("\n\n")}\n`;
}

/** Such as `phi run [OPTIONS] [PROMPT...]`. */
export function synopsis({ path, command, children }: Outline): string {
  const args = children.length > 0 ? [{ name: "COMMAND", optional: command.run !== undefined }] : argumentsOf(command);
  return [path, "[OPTIONS]", ...args.map(({ name, optional }) => (optional ? `[${name}]` : `<${name}>`))].join(" ");
}

function tablesOf({ command, flags, children }: Outline): [title: string, rows: Row[]][] {
  const indent = flags.some(({ setting }) => setting.alias) ? "    " : "";
  const tables: [string, Row[]][] = [
    ["Commands", children.map((child) => [child.name, child.command.meta.description])],
    ["Arguments", argumentsOf(command).map(({ name, help }) => [name, help])],
    ...groupFlags(flags).map(([title, group]): [string, Row[]] => [
      title,
      group.map((flag) => [(flag.setting.alias ? "" : indent) + flagSyntax(flag), describeFlag(flag)]),
    ]),
  ];
  return tables.filter(([, rows]) => rows.length > 0);
}

function formatRow([term, text]: Row, { width, column, paint }: Layout): string {
  const newLine = `\n${" ".repeat(column)}`;
  const gap = column - 2 - term.length;
  // The no-break space keeps a default with its label.
  const wrapped = Bun.wrapAnsi(text.replace("(default: ", "(default:\u00a0"), width - column);
  const description = wrapped.replace("\u00a0", " ").replaceAll("\n", newLine);
  return `  ${paint("cyan", term)}${gap >= 2 ? " ".repeat(gap) : newLine}${description}`;
}
