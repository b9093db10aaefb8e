import type { JobResult } from "../../job/result.ts";
import type { TryOutcome } from "../../job/try.ts";
import type { Task } from "./task.ts";

export interface TaskResult extends JobResult {
  /** The worker that ran it. */
  node?: string;
}

export interface Finished extends TryOutcome {
  result: TaskResult;
  /** Called once the result is stored. */
  onStored?(): void;
}

export interface TaskSlot {
  /** Rises in the order in which tasks start. */
  rank: number;
  signal: AbortSignal;
}

/** Runs a task, here or elsewhere. A task's failure is a result: a throw stops the whole batch. */
export type RunTask = (task: Task, slot: TaskSlot) => Promise<Finished>;
