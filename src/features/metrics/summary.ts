import { addCosts, type SessionTotals, sumOf } from "./record.ts";

export interface GroupSummary {
  /** The values of `by` as one name. */
  group: string | null;
  /** The value of each key that the sessions were grouped by; null where they have none. */
  by: Record<string, string | null>;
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
  ["repository", (session) => customText(session, "repository") || repositoryName(session.repository ?? "")],
  ["job", (session) => customText(session, "job") || (session.job_id ?? session.session_id)],
  ["try", (session) => customText(session, "try") || String(session.try_number ?? 1)],
]);

/** `HOST/PATH`, the same whether a runner cloned over https or ssh. */
function repositoryName(url: string): string {
  const [, host, path] = /^(?:\w+:\/\/)?(?:[^/@]*@)?([^/:]+)(?::\d+\/|[:/])\/*(.+?)(?:\.git)?\/?$/.exec(url) ?? [];
  return host && !url.startsWith("file:") ? `${host.toLowerCase()}/${path}` : url;
}

export const GROUPING_NAMES: readonly string[] = [...GROUPINGS.keys()];

/** A `custom` value as text; empty if there is none. */
export function customText({ custom }: SessionTotals, key: string): string {
  const value = Object.hasOwn(custom, key) ? (custom[key] ?? "") : "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function summarize(by: GroupSummary["by"], sessions: readonly SessionTotals[]): GroupSummary {
  const costs = sessions.map((session) => session.estimated_cost);
  const known = costs.filter((cost) => cost !== null);
  return {
    group: Object.values(by).filter(Boolean).join(", ") || null,
    by,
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

/** A key is one of `GROUPING_NAMES`, or else a `custom` key, with or without `custom.` or `meta.` before it. */
function valueOf(key: string, session: SessionTotals): string {
  return (
    GROUPINGS.get(key)?.(session) ??
    (customText(session, key.replace(/^(custom|meta)\./, "")) || customText(session, key))
  );
}

/** One group for each combination of the keys' values, sorted by the first key and then by the next. */
export function summarizeBy(keys: readonly string[], sessions: readonly SessionTotals[]): GroupSummary[] {
  const valuesOf = (session: SessionTotals): string[] => keys.map((key) => valueOf(key, session));
  const collator = new Intl.Collator("en", { numeric: true });
  return Array.from(Map.groupBy(sessions, (session) => JSON.stringify(valuesOf(session))).values())
    .map((members) => ({ members, values: valuesOf(members[0]!) }))
    .sort((a, b) => a.values.map((value, index) => collator.compare(value, b.values[index]!)).find(Boolean) ?? 0)
    .map(({ members, values }) =>
      summarize(Object.fromEntries(keys.map((key, index) => [key, values[index] || null])), members),
    );
}
