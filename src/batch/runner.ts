import type { JobResult } from "../job/result.ts";
import type { Task } from "./task.ts";

export interface TaskResult extends JobResult {
  /** What the task's worktree was made from, if it has a `repo` or `ref`. */
  commit?: string;
  /** The worker that ran it. */
  node?: string;
}

export interface Finished {
  result: TaskResult;
  /** Absent if the task changed no file. */
  patch?: Uint8Array;
  /** Called once the result is stored. */
  onStored?(): void;
}

export interface Turn {
  /** Rises in the order in which tasks start. */
  rank: number;
  signal: AbortSignal;
}

/** Runs a task, here or elsewhere. A task's failure is a result: a throw stops the whole batch. */
export type RunTask = (task: Task, turn: Turn) => Promise<Finished>;
