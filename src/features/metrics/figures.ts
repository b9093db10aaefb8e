import { usageOf } from "../../core/usage.ts";
import type { SessionFigures, TurnFigures } from "../../job/figures.ts";
import { type SessionMetrics, type TurnMetrics, turnPhases } from "./record.ts";
import { customText } from "./summary.ts";

function turnFigures(turn: TurnMetrics): TurnFigures {
  return {
    ...turnPhases(turn),
    loopId: turn.loop_id,
    turnIndex: turn.turn_index,
    number: turn.turn_number,
    durationMs: turn.duration_ms,
    tools: turn.tools_used,
    failed: turn.outcome === "error" || turn.tool_failed > 0,
    cost: turn.estimated_cost,
  };
}

export function figuresOf(record: SessionMetrics): SessionFigures {
  const { total_cache_read_tokens: cacheRead, total_cache_write_tokens: cacheWrite } = record;
  const input = record.total_input_tokens - cacheRead - cacheWrite;
  return {
    usage: usageOf({ input, cacheRead, cacheWrite, output: record.total_output_tokens }),
    cost: record.estimated_cost,
    durationMs: record.total_duration_ms,
    record,
    turns: record.turns.map(turnFigures),
    facts: [
      ["Model", record.model],
      ["Started", new Date(record.created_at).toUTCString().replace("GMT", "UTC")],
      ["Node", record.node_id],
      ["Forked from", record.parent_session_id],
      ...Object.keys(record.custom).map((key) => [key, customText(record, key)] as const),
    ],
  };
}
