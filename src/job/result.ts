import type { Denial } from "../core/approval.ts";
import { type Ending, type Outcome, OUTCOMES, type StopReason } from "../core/events.ts";
import { noSpend, type Spend } from "../core/usage.ts";
import { type ErrorInfo, errorInfo, PhiError } from "../util/errors.ts";

export type CheckVerdict = "passed" | "failed";

export interface TrySummary extends Pick<
  JobResult,
  "model" | "exitCode" | "stopReason" | "cost" | "sessionId" | "patch"
> {}

/** How a job ended: the last line of `--json`, and the content of `--result`. */
export interface JobResult extends Spend {
  type: "result";
  exitCode: number;
  outcome: Outcome;
  stopReason: StopReason;
  /** Null if the job failed before it had a session. */
  sessionId: string | null;
  text: string;
  turns: number;
  durationMs: number;
  denied: Denial[];
  /** `BACKEND/ID` of the model that gave the last reply. Absent if the job could not start. */
  model?: string;
  /** The URL of the checkout's remote without its login, or the checkout's folder if it has no remote. */
  repository?: string;
  /** What HEAD was when the job started. */
  commit?: string;
  /** The branch that the job started from, unless HEAD was detached. */
  branch?: string;
  /** The labels of `--meta`. */
  meta?: Record<string, string>;
  /** The value that met `--schema`. */
  output?: unknown;
  verify?: {
    command: string;
    attempts: number;
    passed: boolean;
    /** How the check went before the model started, if it ran then. */
    before?: CheckVerdict;
    /** How `--final-check` went, if it ran. */
    final?: CheckVerdict;
  };
  /** Paths from the repository's root, with a check, a patch or `--worktree`. */
  changed?: string[];
  /** Files that the run changed and the patch lacks, such as those that git ignores. */
  leftOut?: string[];
  /** Uncommitted work and history that the run removed. `phi undo` brings them back. */
  removed?: string[];
  /** The messages of the commits that the model made in a private copy, the oldest first. */
  commits?: string[];
  /** Each try that started, with `--tries` or `--escalate`. */
  tries?: TrySummary[];
  /** Where the patch was written. */
  patch?: string;
  error?: ErrorInfo;
}

/** As an abort reason, it gives the job the exit code that the signal would have. */
export class Interrupted extends PhiError {
  override name = "Interrupted";
  readonly exitCode: number;

  constructor(signal: string, signalNumber: number) {
    super("signal", `Interrupted by ${signal}.`);
    this.exitCode = 128 + signalNumber;
  }
}

const EXIT_BY_STOP_REASON: Partial<Record<StopReason, number>> = { verifyFailed: 4, blocked: 5 };
const EXIT_BY_OUTCOME: Record<Outcome, number> = { completed: 0, failed: 1, cancelled: 1, max_turns: 3 };
/** 75 is `EX_TEMPFAIL`: the same job may well succeed later. */
const EXIT_BY_ERROR_KIND: Record<string, number> = {
  usage: 2,
  rate_limit: 75,
  server: 75,
  network: 75,
  broken_stream: 75,
};

export type Verdict = Pick<JobResult, "exitCode" | "outcome" | "stopReason" | "error">;

export function verdictOf({ stopReason, error }: Ending, signal?: AbortSignal): Verdict {
  const outcome = OUTCOMES[stopReason];
  const reason: unknown = signal?.reason;
  if (stopReason === "aborted" && reason instanceof Interrupted) {
    return { exitCode: reason.exitCode, outcome, stopReason, error: errorInfo(reason) };
  }
  const byKind = stopReason === "error" ? EXIT_BY_ERROR_KIND[error?.kind ?? ""] : undefined;
  return {
    exitCode: byKind ?? EXIT_BY_STOP_REASON[stopReason] ?? EXIT_BY_OUTCOME[outcome],
    outcome,
    stopReason,
    error,
  };
}

export function failure(error: unknown): Ending {
  return { stopReason: "error", error: errorInfo(error) };
}

/** `signal` gives the exit code of a job that it interrupted. */
export function jobResult(ending: Ending, facts: Partial<JobResult> = {}, signal?: AbortSignal): JobResult {
  const { error, ...code } = verdictOf(ending, signal);
  const nothingDone = { sessionId: null, text: "", ...noSpend(), turns: 0, durationMs: 0, denied: [] };
  return { type: "result", ...code, ...nothingDone, ...facts, error };
}

/** A failure after the run fails a job that had succeeded, since something that was asked for is missing. */
export function withLateFailure(result: JobResult, late: ErrorInfo): JobResult {
  const message = [...new Set([result.error?.message, late.message])].filter(Boolean).join(" ");
  const failed = result.exitCode === 0 ? ({ exitCode: 1, outcome: "failed", stopReason: "error" } as const) : {};
  return { ...result, ...failed, error: { kind: (result.error ?? late).kind, message } };
}
