import { stringify } from "csv-stringify/sync";
import { printable } from "../../util/text.ts";
import type { SessionTotals } from "./record.ts";
import { customText, type GroupSummary } from "./summary.ts";

/** Also after a semicolon, tab or line break, where a spreadsheet with other settings would start a new cell. */
const FORMULA_START = /(?<=^|[;\t\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

const SESSION_COLUMNS = [
  ...([
    "session_id",
    "created_at",
    "updated_at",
    "node_id",
    "repository",
    "model",
    "outcome",
    "estimated_cost",
  ] as const),
  ...(["total_turns", "total_input_tokens", "total_cache_read_tokens", "total_cache_write_tokens"] as const),
  ...(["total_output_tokens", "total_tool_calls", "total_failed", "total_duration_ms"] as const),
  ...(["job_id", "try_number"] as const),
];

/** An apostrophe before it makes a spreadsheet show what it would otherwise run. */
function csvLine(cells: readonly unknown[]): string {
  return stringify([cells], { cast: { string: (text) => printable(text).replace(FORMULA_START, "'") } });
}

/** A line for each session, with a column for each label. An unknown cost is an empty cell. */
export function* sessionsCsv(sessions: readonly SessionTotals[]): Generator<string> {
  const labels = [...new Set(sessions.flatMap(({ custom }) => Object.keys(custom)))].sort();
  yield csvLine([...SESSION_COLUMNS, ...labels.map((key) => `meta.${key}`)]);
  for (const session of sessions) {
    yield csvLine([
      ...SESSION_COLUMNS.map((column) => session[column]),
      ...labels.map((key) => customText(session, key)),
    ]);
  }
}

export function summaryCsv(keys: readonly string[], groups: readonly GroupSummary[], total: GroupSummary): string {
  const figures = ({ group: _group, by: _by, ...rest }: GroupSummary): object => rest;
  const rows = groups.map((group): unknown[] => [
    ...keys.map((key) => group.by[key]),
    ...Object.values<unknown>({ ...figures(group) }),
  ]);
  return [[...keys, ...Object.keys(figures(total))], ...rows].map(csvLine).join("");
}
