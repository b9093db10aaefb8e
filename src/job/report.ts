import { plural } from "../core/text.ts";
import { usageOf } from "../core/usage.ts";
import { type SessionMetrics, type TurnMetrics, turnPhases } from "../metrics/record.ts";
import { customText } from "../metrics/summary.ts";
import type { ReportData, ReportTurn } from "../render/report/data.ts";
import { renderReport } from "../render/report/page.ts";
import { writeFile } from "../workspace/files.ts";
import type { JobResult } from "./result.ts";

export interface ReportSource extends Omit<ReportData, "figures" | "turns"> {
  cwd?: string;
  metrics?: SessionMetrics;
}

/** What a job's result tells beyond its session. */
export function resultFacts({ exitCode, verify, changed, denied }: JobResult): ReportData["facts"] {
  const verdict = verify && `${verify.passed ? "passed" : "failed"} after ${plural(verify.attempts, "attempt")}`;
  return [
    ["Exit code", String(exitCode)],
    ["Verification", verify && `${verify.command}: ${verdict}`],
    ["Changed", changed?.join(", ")],
    ...denied.map(({ tool, target = "", flag }) => ["Denied", `${tool} ${target} (needs ${flag})`] as const),
  ];
}

function reportTurn(turn: TurnMetrics): ReportTurn {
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

function figuresOf(metrics: SessionMetrics): ReportData["figures"] {
  const { total_cache_read_tokens: cacheRead, total_cache_write_tokens: cacheWrite } = metrics;
  const input = metrics.total_input_tokens - cacheRead - cacheWrite;
  const usage = usageOf({ input, cacheRead, cacheWrite, output: metrics.total_output_tokens });
  return { usage, cost: metrics.estimated_cost, durationMs: metrics.total_duration_ms };
}

export function writeReport(path: string, { cwd, metrics, facts, ...session }: ReportSource): Promise<void> {
  const labels = metrics ? Object.keys(metrics.custom).map((key) => [key, customText(metrics, key)] as const) : [];
  const page = renderReport({
    ...session,
    figures: metrics && figuresOf(metrics),
    turns: metrics?.turns.map(reportTurn) ?? [],
    facts: [
      ...facts,
      ["Model", metrics?.model],
      ["Started", metrics && new Date(metrics.created_at).toUTCString().replace("GMT", "UTC")],
      ["Directory", cwd],
      ["Node", metrics?.node_id],
      ["Forked from", metrics?.parent_session_id],
      ...labels,
    ],
  });
  return writeFile("/", path, page);
}
