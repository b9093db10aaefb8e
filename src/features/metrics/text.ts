import { labelled, sessionTable } from "../../command/listing.ts";
import { formatTable } from "../../render/table.ts";
import { formatCost, formatDuration, formatTokens, oneLine, plural, printable } from "../../util/text.ts";
import { addCosts, type SessionMetrics, type SessionTotals, type TurnMetrics, turnPhases } from "./record.ts";
import { customText, type GroupSummary } from "./summary.ts";

const BAR_WIDTH = 24;
/** Told apart by shade, so that they need no colour. */
const BAR_MARKS = { waitMs: "░", modelMs: "▒", toolMs: "█" };

function tokensOf(totals: Pick<SessionTotals, "total_input_tokens" | "total_output_tokens">): string {
  return formatTokens(totals.total_input_tokens + totals.total_output_tokens);
}

function percent(part: number, whole: number): string {
  return `${whole === 0 ? 0 : Math.round((100 * part) / whole)}%`;
}

export function listText(sessions: readonly SessionTotals[]): string {
  const rows = sessions.map((session) => {
    const product = customText(session, "product");
    const name = product ? `${session.session_id} (${oneLine(product, 40)})` : session.session_id;
    const cost = formatCost(session.estimated_cost);
    return [name, session.node_id || "-", session.total_turns, tokensOf(session), cost, session.outcome];
  });
  return sessionTable(["Session", "Node", "Turns", "Tokens", "Cost", "Outcome"], rows);
}

function bar(turn: TurnMetrics, longestMs: number): string {
  const phases = turnPhases(turn);
  let drawn = "";
  let elapsed = 0;
  for (const phase of ["waitMs", "modelMs", "toolMs"] as const) {
    elapsed += phases[phase];
    drawn = drawn.padEnd(Math.round((BAR_WIDTH * elapsed) / longestMs), BAR_MARKS[phase]);
  }
  return drawn;
}

function turnsText(turns: readonly TurnMetrics[]): string {
  const longestMs = turns.reduce((most, turn) => Math.max(most, turn.llm_duration_ms + turn.tool_duration_ms), 1);
  const rows = turns.map((turn) => [
    `#${turn.turn_number}`,
    formatDuration(turn.duration_ms),
    turn.time_to_first_token_ms === null ? "-" : formatDuration(turn.time_to_first_token_ms),
    bar(turn, longestMs),
    turn.tools_used.length > 0 ? `tools[${oneLine(turn.tools_used.join(", "), 60)}]` : "text-only",
    turn.outcome,
  ]);
  const legend = `${BAR_MARKS.waitMs} wait ${BAR_MARKS.modelMs} model ${BAR_MARKS.toolMs} tool`;
  return formatTable(["Turn", "Time", "TTFT", legend, "Work", "Outcome"], rows);
}

export function showText(record: SessionMetrics): string {
  const { total_duration_ms: totalMs, total_plan_updates: updates, total_approvals: approvals } = record;
  const share = (ms: number): string => `${formatDuration(ms)} (${percent(ms, totalMs)})`;
  const spread = { avg: record.avg_turn_ms, P50: record.p50_turn_ms, P95: record.p95_turn_ms, P99: record.p99_turn_ms };
  const durations = Object.entries(spread).map(([name, ms]) => `${name} ${formatDuration(ms)}`);
  const cached = record.total_cache_read_tokens > 0 ? ` (${formatTokens(record.total_cache_read_tokens)} cached)` : "";
  const tools = Object.entries(record.tool_breakdown).map(([name, calls]) => `${name}(${calls})`);
  const labels = Object.keys(record.custom).flatMap((key) =>
    key === "product" ? [] : `${key}=${customText(record, key)}`,
  );
  const head = labelled([
    ["Session", record.session_id],
    ["Try", record.try_number],
    ["Node", record.node_id || "-"],
    ["Model", record.model || "-"],
    ["Repository", record.repository],
    ["Product", customText(record, "product") || undefined],
    ["Meta", labels.length > 0 && labels.join(", ")],
    ["Turns", record.total_turns],
    ["Duration", `${formatDuration(totalMs)} (${durations.join(", ")})`],
    [
      "Tokens",
      `${formatTokens(record.total_input_tokens)} in${cached}, ${formatTokens(record.total_output_tokens)} out`,
    ],
    ["Cost", formatCost(record.estimated_cost)],
    ["Chars", record.total_chars],
    ["LLM", share(record.total_llm_ms)],
    ["Tool", share(record.total_tool_ms)],
    ["Tools", (tools.join(", ") || "-") + (record.total_failed > 0 ? `; ${record.total_failed} failed` : "")],
    ["Outcome", record.outcome],
    ["Errors", record.error_count],
    ["Plans", updates + approvals > 0 && `${plural(updates, "update")}, ${plural(approvals, "approval")}`],
  ]);
  return record.turns.length > 0 ? `${head}\n\n${turnsText(record.turns)}` : head;
}

/** The sessions of one job, and what they cost together. */
export function triesText(sessions: readonly SessionTotals[]): string {
  const rows = sessions
    .toSorted((a, b) => Number(a.try_number) - Number(b.try_number))
    .map((each) => [`#${each.try_number}`, each.session_id, each.model, each.outcome, formatCost(each.estimated_cost)]);
  const cost = formatCost(addCosts(sessions.map((each) => each.estimated_cost)));
  return formatTable(["Try", "Session", "Model", "Outcome", "Cost"], [...rows, ["Total", "", "", "", cost]]);
}

export function summaryText(keys: readonly string[], groups: readonly GroupSummary[], total: GroupSummary): string {
  const cost = ({ sessions, known_cost, unpriced_sessions }: GroupSummary): string => {
    if (unpriced_sessions === sessions) return "unknown";
    return formatCost(known_cost) + (unpriced_sessions > 0 ? ` + ${unpriced_sessions} unknown` : "");
  };
  const row = (names: string[], group: GroupSummary): (string | number)[] => [
    ...names,
    group.sessions,
    percent(group.completed, group.sessions),
    group.total_turns,
    tokensOf(group),
    formatDuration(group.total_duration_ms),
    cost(group),
  ];
  const rows = groups.map((group) =>
    row(
      keys.map((key) => oneLine(group.by[key] ?? "-", 60)),
      group,
    ),
  );
  rows.push(
    row(
      keys.map((_, index) => (index === 0 ? "Total" : "")),
      total,
    ),
  );
  const headings = keys.map((key) => printable(key).replace(/^./, (letter) => letter.toUpperCase()));
  return formatTable([...headings, "Sessions", "Completed", "Turns", "Tokens", "Time", "Cost"], rows);
}

export const COMPARED = [
  ["Turns", "total_turns", String],
  ["Duration", "total_duration_ms", formatDuration],
  ["LLM time", "total_llm_ms", formatDuration],
  ["Tool time", "total_tool_ms", formatDuration],
  ["P95 turn", "p95_turn_ms", formatDuration],
  ["Input tokens", "total_input_tokens", formatTokens],
  ["Cached tokens", "total_cache_read_tokens", formatTokens],
  ["Output tokens", "total_output_tokens", formatTokens],
  ["Cost", "estimated_cost", formatCost],
  ["Tool calls", "total_tool_calls", String],
  ["Failed calls", "total_failed", String],
] as const;

export function compareText(a: SessionTotals, b: SessionTotals): string {
  const rows = COMPARED.map(([label, field, format]) => {
    const [before, after] = [a[field], b[field]];
    const cells = [before, after].map((value) => (value === null ? "unknown" : format(value)));
    if (before === null || after === null || before === after) return [label, ...cells];
    const sign = after > before ? "+" : "-";
    const gap = Math.abs(after - before);
    return [label, ...cells, `${sign}${format(gap)}${before > 0 ? ` (${sign}${percent(gap, before)})` : ""}`];
  });
  const words = [
    ["Model", a.model, b.model],
    ["Outcome", a.outcome, b.outcome],
  ];
  return formatTable(["", a.session_id, b.session_id, "Change"], [...words, ...rows]);
}
