import { addCosts, type SessionTotals, sumOf } from "./record.ts";

export interface GroupSummary {
  /** Null for the sessions that have no value for the key. */
  group: string | null;
  sessions: number;
  completed: number;
  total_turns: number;
  total_input_tokens: number;
  total_output_tokens: number;
  total_tool_calls: number;
  total_failed: number;
  total_duration_ms: number;
  /** USD; null if any session's is unknown. */
  estimated_cost: number | null;
  /** The cost of the sessions that have one. */
  known_cost: number;
  unpriced_sessions: number;
}

const GROUPINGS = new Map<string, (session: SessionTotals) => string>([
  ["day", (session) => new Date(session.created_at).toISOString().slice(0, 10)],
  ["model", (session) => session.model],
  ["node", (session) => session.node_id],
  ["outcome", (session) => session.outcome],
]);

export const GROUPING_NAMES: readonly string[] = [...GROUPINGS.keys()];

/** A `custom` value as text; empty if there is none. */
export function customText({ custom }: SessionTotals, key: string): string {
  const value = Object.hasOwn(custom, key) ? (custom[key] ?? "") : "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function summarize(group: string | null, sessions: readonly SessionTotals[]): GroupSummary {
  const costs = sessions.map((session) => session.estimated_cost);
  const known = costs.filter((cost) => cost !== null);
  return {
    group,
    sessions: sessions.length,
    completed: sessions.filter((session) => session.outcome === "completed").length,
    total_turns: sumOf(sessions, (session) => session.total_turns),
    total_input_tokens: sumOf(sessions, (session) => session.total_input_tokens),
    total_output_tokens: sumOf(sessions, (session) => session.total_output_tokens),
    total_tool_calls: sumOf(sessions, (session) => session.total_tool_calls),
    total_failed: sumOf(sessions, (session) => session.total_failed),
    total_duration_ms: sumOf(sessions, (session) => session.total_duration_ms),
    estimated_cost: addCosts(costs),
    known_cost: addCosts(known) ?? 0,
    unpriced_sessions: costs.length - known.length,
  };
}

/** Groups by one of `GROUPING_NAMES`, or else by a `custom` key, with or without `custom.` before it. */
export function summarizeBy(key: string, sessions: readonly SessionTotals[]): GroupSummary[] {
  const groupOf = GROUPINGS.get(key) ?? ((session: SessionTotals) => customText(session, key.replace(/^custom\./, "")));
  return [...Map.groupBy(sessions, groupOf)]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([group, members]) => summarize(group || null, members));
}
