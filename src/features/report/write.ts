import type { JobContext } from "../../job/feature.ts";
import type { SessionFigures } from "../../job/figures.ts";
import type { JobResult } from "../../job/result.ts";
import { decodeText, plural } from "../../util/text.ts";
import { writeFile } from "../../workspace/files.ts";
import type { ReportData } from "./data.ts";
import { renderReport } from "./page.ts";

export interface ReportSource extends Omit<ReportData, "figures" | "turns"> {
  cwd?: string;
  figures?: SessionFigures;
}

/** What a job's result tells beyond its session. */
function resultFacts({ exitCode, verify, changed, removed, denied }: JobResult): ReportData["facts"] {
  const verdict = verify && `${verify.passed ? "passed" : "failed"} after ${plural(verify.attempts, "attempt")}`;
  return [
    ["Exit code", String(exitCode)],
    ["Verification", verify && `${verify.command}: ${verdict}`],
    ["Before the run", verify?.before && `the check ${verify.before}`],
    ["Final check", verify?.final],
    ["Changed", changed?.join(", ")],
    ["Removed uncommitted work", removed?.join(", ")],
    ...denied.map(({ tool, target = "", flag }) => ["Denied", `${tool} ${target} (needs ${flag})`] as const),
  ];
}

export function writeReport(path: string, { cwd, facts, ...session }: ReportSource): Promise<void> {
  const { turns = [], facts: measured = [] } = session.figures ?? {};
  return writeFile("/", path, renderReport({ ...session, turns, facts: [...facts, ["Directory", cwd], ...measured] }));
}

/** The report of a job that has just ended, with the figures of its result. */
export async function writeJobReport(
  path: string,
  job: JobContext,
  result: JobResult,
  session: Pick<ReportData, "sessionId" | "messages">,
): Promise<void> {
  const { outcome, error, tries, usage, cost, durationMs } = result;
  const [patch, facts] = [await job.copy.work?.diff(), job.safety.maskData(resultFacts(result))];
  const figures = { turns: [], facts: [], ...job.figures(), usage, cost, durationMs };
  const told = { outcome, reason: error?.message, tries, patch: patch && job.safety.mask(decodeText(patch)) };
  await writeReport(path, { ...session, ...told, facts, figures, cwd: job.settings.cwd });
}
