import { messageOf, UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { isObject } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import { METRICS_FORMAT, type SessionMetrics, sessionMetrics, type TurnMetrics } from "./record.ts";
import { factsSchema, recordSchema, turnSchema } from "./schema.ts";

export const MAX_METRICS_BYTES = 256 * 1024 * 1024;

/** Checks a record that comes from outside, and works its totals out anew. `source` names it in errors. */
export function parseMetrics(value: unknown, source: string): SessionMetrics {
  if (isObject(value) && typeof value.format === "number" && value.format > METRICS_FORMAT) {
    throw new UsageError(`${source} has format ${value.format}, which needs a newer phi. Upgrade phi to open it.`);
  }
  const parsed = recordSchema.safeParse(value);
  if (!parsed.success) throw new UsageError(`${source} is no metrics record: ${describeIssues(parsed.error)}.`);
  return sessionMetrics(parsed.data, parsed.data.turns);
}

export function readMetricsFile(path: string): SessionMetrics {
  try {
    return parseMetrics(JSON.parse(readUserText(path, MAX_METRICS_BYTES)), path);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw new UsageError(`${path} is not JSON: ${messageOf(error)}.`, { cause: error });
  }
}

/** Rebuilds a record from the entries that a collector journalled. A later entry replaces its earlier version. */
export function metricsFromJournal(entries: readonly unknown[]): SessionMetrics | undefined {
  const objects = entries.filter(isObject);
  const facts = factsSchema.safeParse(objects.findLast((entry) => "facts" in entry)?.facts).data;
  if (!facts) return undefined;
  const byNumber = new Map<number, TurnMetrics>();
  for (const entry of objects) {
    const turn = "turn" in entry && turnSchema.safeParse(entry.turn).data;
    if (turn) byNumber.set(turn.turn_number, turn);
  }
  const turns = [...byNumber.values()];
  const last = turns.at(-1);
  const lastTurnEnd = last ? Date.parse(last.started_at) + last.duration_ms : 0;
  const killedLater = facts.outcome === "unfinished" && lastTurnEnd > Date.parse(facts.updated_at);
  return sessionMetrics(killedLater ? { ...facts, updated_at: new Date(lastTurnEnd).toISOString() } : facts, turns);
}
