import { parse } from "csv-parse/sync";
import { SETTINGS } from "../../features/index.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { oneLine } from "../../util/text.ts";
import type { JsonObject } from "../../util/types.ts";
import { FIELDS, MAX_TASK_BYTES, TASK_SETTINGS, type TaskEntry, unknownField } from "./task.ts";

/** Spreadsheets write semicolons where the comma is the decimal mark. */
const DELIMITERS = [",", ";", "\t"];
/** A title, or Excel's `sep=;`, may come before the header. */
const MAX_LINES_ABOVE = 20;
const MAX_HEADER_END = 64 * 1024;
const LABEL = /^meta\s*[.:]\s*(.+)/i;
const LISTS = new Set<string>(TASK_SETTINGS.filter((key) => SETTINGS[key].kind === "list"));

export interface CsvLayout {
  delimiter: string;
  /** From 1. */
  headerLine: number;
}

/** `Max turns`, `max_turns` and `--max-turns` all name `maxTurns`. */
function fieldOf(heading: string): string | undefined {
  const letters = heading.replace(/[\s"_-]/g, "").toLowerCase();
  return FIELDS.find((field) => field.toLowerCase() === letters);
}

/** Nothing unless one of the first lines is a header with the column `id` or `prompt`. */
export function csvLayout(text: string): CsvLayout | undefined {
  const lines = text.slice(0, MAX_HEADER_END).split(/\r\n?|\n/, MAX_LINES_ABOVE);
  for (const [index, line] of lines.entries()) {
    if (/^\s*[[{]/.test(line)) return undefined;
    const namesTasks = (cells: string[]): boolean =>
      cells.length > 1 && cells.some((cell) => /^(id|prompt)$/.test(fieldOf(cell) ?? ""));
    const delimiter = DELIMITERS.find((each) => namesTasks(line.split(each)));
    if (delimiter) return { delimiter, headerLine: index + 1 };
  }
  return undefined;
}

/** The rows below the header, as the tasks that JSON Lines would spell. An empty cell is an absent field. */
export function csvEntries(text: string, { delimiter, headerLine }: CsvLayout, name: string): TaskEntry[] {
  const lines = text.replace(/\r\n?/g, "\n");
  const body = lines.slice(lines.split("\n", headerLine - 1).reduce((length, line) => length + line.length + 1, 0));
  let rows: string[][];
  try {
    // The blank lines keep the parser's line numbers true.
    rows = parse("\n".repeat(headerLine - 1) + body, {
      delimiter,
      from: headerLine,
      relax_column_count: true,
      relax_quotes: true,
      ltrim: true,
      max_record_size: MAX_TASK_BYTES,
    });
  } catch (error) {
    throw new UsageError(`${name} is not valid CSV. ${messageOf(error)}`, { cause: error });
  }
  const columns = columnsOf(rows[0] ?? [], `${name}:${headerLine}`);
  // Rows are numbered as the spreadsheet shows them, whatever line breaks their cells hold.
  return rows.flatMap((cells, index) =>
    index > 0 && cells.some((cell) => cell.trim())
      ? { number: headerLine + index, read: () => taskIn(cells, columns) }
      : [],
  );
}

/** Each column's field, or `meta.KEY` for a label, or nothing if it has no heading. */
function columnsOf(headings: readonly string[], where: string): (string | undefined)[] {
  const columns = headings.map((written) => {
    const heading = written.trim();
    const label = LABEL.exec(heading)?.[1];
    const column = label ? `meta.${label}` : fieldOf(heading);
    if (column || !heading) return column;
    const shown = oneLine(heading, 60);
    throw new UsageError(`${where}: ${unknownField(shown, ` To keep it as a label, name it meta.${shown}.`).message}`);
  });
  const twice = columns.find((column, index) => column && columns.indexOf(column) !== index);
  if (twice) throw new UsageError(`${where}: The column ${twice} is there twice.`);
  if (!columns.includes("id")) throw new UsageError(`${where}: There is no column id.`);
  return columns;
}

function taskIn(cells: readonly string[], columns: readonly (string | undefined)[]): JsonObject {
  const task: JsonObject = {};
  const labels: [string, string][] = [];
  for (const [index, cell] of cells.map((each) => each.trim()).entries()) {
    const column = columns[index];
    if (!cell) continue;
    if (!column) throw new UsageError(`Cell ${index + 1} has no heading. Is a text with a comma not in quotes?`);
    const label = LABEL.exec(column)?.[1];
    if (label) labels.push([label, cell]);
    else task[column] = valueOf(column, cell);
  }
  return labels.length > 0 ? { ...task, meta: { ...(task.meta as object), ...Object.fromEntries(labels) } } : task;
}

function valueOf(field: string, cell: string): unknown {
  if (field === "meta" || (field === "schema" && cell.startsWith("{"))) return JSON.parse(cell);
  if (!LISTS.has(field)) return cell;
  return cell.startsWith('["') ? JSON.parse(cell) : cell.split(/\s*\n\s*/);
}
