import type { SessionFigures } from "../../job/figures.ts";
import type { JobResult } from "../../job/result.ts";
import { plural } from "../../util/text.ts";
import { writeFile } from "../../workspace/files.ts";
import type { ReportData } from "./data.ts";
import { renderReport } from "./page.ts";

export interface ReportSource extends Omit<ReportData, "figures" | "turns"> {
  cwd?: string;
  figures?: SessionFigures;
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

export function writeReport(path: string, { cwd, facts, ...session }: ReportSource): Promise<void> {
  const { turns = [], facts: measured = [] } = session.figures ?? {};
  return writeFile("/", path, renderReport({ ...session, turns, facts: [...facts, ["Directory", cwd], ...measured] }));
}
