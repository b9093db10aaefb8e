import type * as z from "zod";
import type { factsSchema, turnSchema } from "./schema.ts";

export const METRICS_FORMAT = 1;

export type TurnMetrics = z.output<typeof turnSchema>;
export type SessionFacts = z.output<typeof factsSchema>;

export interface SessionTotals extends SessionFacts {
  format: number;
  /** The one that most turns used. */
  model: string;
  total_input_tokens: number;
  total_output_tokens: number;
  total_cache_read_tokens: number;
  total_cache_write_tokens: number;
  total_reasoning_tokens: number;
  /** USD; null if any turn's is unknown. */
  estimated_cost: number | null;
  total_chars: number;
  total_tool_calls: number;
  tool_breakdown: Record<string, number>;
  total_failed: number;
  tool_fail_rate: number;
  total_duration_ms: number;
  total_llm_ms: number;
  total_tool_ms: number;
  total_turns: number;
  avg_turn_ms: number;
  p50_turn_ms: number;
  p95_turn_ms: number;
  p99_turn_ms: number;
  error_count: number;
  total_plan_updates: number;
  total_approvals: number;
}

/** The content of `session_metrics.json`. */
export interface SessionMetrics extends SessionTotals {
  turns: TurnMetrics[];
}

export function sumOf<Item>(items: readonly Item[], pick: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + pick(item), 0);
}

/** Rounded to a billionth of a dollar, which hides the noise of binary fractions. */
export function addCosts(costs: readonly (number | null)[]): number | null {
  return costs.includes(null) ? null : Math.round(sumOf(costs, (cost) => cost ?? 0) * 1e9) / 1e9;
}

/** How often each name occurs, the most frequent first. */
function tally(names: readonly string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

export function factsOf(source: SessionFacts): SessionFacts {
  const { session_id, node_id, created_at, updated_at, outcome, custom } = source;
  const { parent_session_id, session_type, repository, job_id, try_number } = source;
  const origin = { parent_session_id, session_type, repository, job_id, try_number };
  return { session_id, node_id, created_at, updated_at, outcome, custom, ...origin };
}

export function sessionMetrics(facts: SessionFacts, turns: TurnMetrics[]): SessionMetrics {
  const sum = (pick: (turn: TurnMetrics) => number): number => sumOf(turns, pick);
  const durations = turns.map((turn) => turn.duration_ms).sort((a, b) => a - b);
  const percentile = (p: number): number => durations[Math.round((p / 100) * (durations.length - 1))] ?? 0;
  const totalMs = sum((turn) => turn.duration_ms);
  const calls = sum((turn) => turn.tool_call_count);
  const failed = sum((turn) => turn.tool_failed);
  return {
    format: METRICS_FORMAT,
    ...factsOf(facts),
    model: tally(turns.map((turn) => turn.model))[0]?.[0] ?? "",
    total_input_tokens: sum((turn) => turn.input_tokens),
    total_output_tokens: sum((turn) => turn.output_tokens),
    total_cache_read_tokens: sum((turn) => turn.cache_read_tokens),
    total_cache_write_tokens: sum((turn) => turn.cache_write_tokens),
    total_reasoning_tokens: sum((turn) => turn.reasoning_tokens),
    estimated_cost: addCosts(turns.map((turn) => turn.estimated_cost)),
    total_chars: sum((turn) => turn.text_length),
    total_tool_calls: calls,
    tool_breakdown: Object.fromEntries(tally(turns.flatMap((turn) => turn.tools_used))),
    total_failed: failed,
    tool_fail_rate: calls === 0 ? 0 : failed / calls,
    total_duration_ms: totalMs,
    total_llm_ms: sum((turn) => turn.llm_duration_ms),
    total_tool_ms: sum((turn) => turn.tool_duration_ms),
    total_turns: turns.length,
    avg_turn_ms: turns.length === 0 ? 0 : Math.floor(totalMs / turns.length),
    p50_turn_ms: percentile(50),
    p95_turn_ms: percentile(95),
    p99_turn_ms: percentile(99),
    error_count: turns.filter((turn) => turn.outcome === "error").length,
    total_plan_updates: sum((turn) => turn.plan_updates),
    total_approvals: sum((turn) => turn.approval_count),
    turns,
  };
}

/** A turn's time in three parts: the wait for the first token, the rest of the reply, and tools. */
export function turnPhases(turn: TurnMetrics): { waitMs: number; modelMs: number; toolMs: number } {
  const waitMs = Math.min(turn.time_to_first_token_ms ?? turn.llm_duration_ms, turn.llm_duration_ms);
  return { waitMs, modelMs: turn.llm_duration_ms - waitMs, toolMs: turn.tool_duration_ms };
}

export function totalsOf({ turns: _turns, ...totals }: SessionMetrics): SessionTotals {
  return totals;
}
