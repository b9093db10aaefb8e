import { type JobResult, verdictOf } from "../../job/result.ts";
import type { Settings } from "../../settings/index.ts";
import { PhiError } from "../../util/errors.ts";
import { asSentence } from "../../util/text.ts";
import { type BatchBudget, BUDGET_KIND } from "./budget.ts";
import type { OutDir } from "./out-dir.ts";
import { settingHashes } from "./plan.ts";
import type { RunTask } from "./runner.ts";
import type { Task } from "./task.ts";

/** This many alike failures at the start are taken for a fault of the set-up. */
export const FIRST_FEW = 5;

export interface Batch {
  /** Those that are to run. */
  tasks: readonly Task[];
  jobs: number;
  runTask: RunTask;
  settingsOf(task: Task): Settings;
  /** Whether failures are what is being measured, and so no sign of a broken set-up. */
  measuring: boolean;
  out: OutDir;
  budget: BatchBudget;
  signal: AbortSignal;
  onResult(task: Task, result: JobResult): void;
}

/** Whether all failed for one reason. Words with digits are left out, as they are often ids of requests. */
export function failedAlike(results: readonly JobResult[]): boolean {
  const reasons = results.map(({ stopReason, error }) => `${stopReason} ${error?.message.replace(/\S*\d\S*/g, "")}`);
  return results.every(({ exitCode }) => exitCode !== 0) && new Set(reasons).size === 1;
}

/** Runs the tasks and stores their results. Returns why it stopped early, if it did. */
export async function runBatch(batch: Batch): Promise<unknown> {
  const { tasks, out, budget } = batch;
  const stop = new AbortController();
  const signal = AbortSignal.any([batch.signal, stop.signal]);
  const first: JobResult[] = [];
  let stored = 0;
  let outOfMoney = false;

  async function runOne(task: Task, rank: number): Promise<void> {
    const finished = await batch.runTask(task, { rank, signal });
    let { result } = finished;
    // Ctrl-C reaches child processes too, so any failure from now on may be its doing.
    if (signal.aborted && result.exitCode !== 0) return;
    if (result.error?.kind === BUDGET_KIND) {
      outOfMoney = true;
      // Refused at its first call, it has not run at all.
      if (result.turns <= 1) return;
      result = { ...result, ...verdictOf({ stopReason: "maxCost", error: result.error }) };
    }
    const mayFail = batch.measuring || out.resultOf(task) !== undefined;
    await out.store(task, { ...finished, result }, settingHashes(batch.settingsOf(task)));
    finished.onStored?.();
    stored++;
    batch.onResult(task, result);
    // Hard tasks that are tried again may well all fail again, but they do get answers from the model.
    if (rank >= FIRST_FEW || outOfMoney || (mayFail && result.usage.totalTokens > 0)) return;
    if (first.push(result) === FIRST_FEW && failedAlike(first) && stored < tasks.length) {
      stop.abort(brokenSetUp(result));
    }
  }

  const queue = tasks.entries();
  async function lane(): Promise<void> {
    for (const [rank, task] of queue) {
      outOfMoney ||= budget.isSpent;
      if (signal.aborted || outOfMoney) return;
      await runOne(task, rank).catch((error: unknown) => stop.abort(error));
    }
  }

  const lanes: Promise<void>[] = [];
  while (lanes.length < Math.min(batch.jobs, tasks.length)) {
    lanes.push(lane());
    // Lets each task's request leave before the next is set up. Otherwise all would wait for all, at every turn.
    await new Promise(setImmediate);
  }
  await Promise.all(lanes);
  if (signal.aborted) return signal.reason;
  return outOfMoney ? budget.error : undefined;
}

function brokenSetUp({ error, stopReason }: JobResult): PhiError {
  const advice = "Once that is fixed, start again with --retry-failed.";
  const reason = asSentence(error?.message ?? stopReason);
  return new PhiError(
    "batch",
    `Stopped, as the first ${FIRST_FEW} tasks all failed in the same way: ${reason} ${advice}`,
  );
}
