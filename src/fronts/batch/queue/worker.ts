import { type Job, Queue, WaitingError, Worker } from "bullmq";
import type { Notice } from "../../../core/events.ts";
import { SETTINGS } from "../../../features/index.ts";
import { failure, type JobResult, jobResult, verdictOf } from "../../../job/result.ts";
import { jobTools } from "../../../job/tools.ts";
import type { Settings } from "../../../settings/index.ts";
import { givenWith } from "../../../settings/setting.ts";
import { untilAborted, waitAtMost } from "../../../util/async.ts";
import { messageOf, PhiError, UsageError } from "../../../util/errors.ts";
import { formatBytes } from "../../../util/text.ts";
import { failedAlike, FIRST_FEW } from "../batch.ts";
import type { LocalRunner } from "../local.ts";
import { parseTask, type Task } from "../task.ts";
import type { QueueConnection } from "./connection.ts";
import { type Delivery, type Order, RESULT_LIFETIME_MS, WIRE_FORMAT } from "./wire.ts";

const MAX_PATCH_BYTES = 32 * 1024 * 1024;
/** A task that has lost this many workers may be what kills them. */
const MAX_STALLS = 3;
const RECONNECT_MS = 1000;
const SWEEP_EVERY_MS = 3_600_000;
const HAND_BACK_MS = 2000;
const LIMITS = ["maxTurns", "maxTokens", "maxCost", "timeout"] as const;
/** Failures that say more about this machine than about the task. */
const OWN_FAULTS = ["auth", "quota", "tls", "unreachable"];

export interface WorkerOptions {
  connection: QueueConnection;
  runner: LocalRunner;
  settings: Settings;
  node: string;
  jobs: number;
  leaseMs: number;
  notice: (notice: Notice) => void;
  onResult(id: string, result: JobResult): void;
}

/** Takes tasks from the queue and runs them under its own settings. */
export class TaskWorker {
  /** Rejects if the worker has to give up. */
  readonly broken: Promise<never>;
  readonly #giveUp: (error: unknown) => void;
  readonly #options: WorkerOptions;
  readonly #worker: Worker<Order, Delivery>;
  readonly #running = new Set<Promise<unknown>>();
  /** Undefined after the first answer from a model. */
  #firstFaults?: JobResult[] = [];
  #rank = 0;

  constructor(options: WorkerOptions) {
    const { connection, node, jobs, leaseMs, notice } = options;
    this.#options = options;
    ({ promise: this.broken, reject: this.#giveUp } = Promise.withResolvers<never>());
    this.#worker = new Worker(connection.name, (job, token, signal) => this.#track(this.#process(job, token, signal)), {
      connection: connection.client,
      name: node.replace(/[^\w.-]/g, "_"),
      concurrency: jobs,
      lockDuration: leaseMs,
      stalledInterval: leaseMs,
      maxStalledCount: MAX_STALLS,
      runRetryDelay: RECONNECT_MS,
    });
    let last = "";
    this.#worker.on("error", (error) => {
      const message = `The queue at ${connection.shown} fails (${messageOf(error)}). Trying again.`;
      if (message !== last) notice({ level: "warning", message: (last = message) });
    });
    this.#worker.on("completed", () => (last = ""));
    // Another worker has the task by now, so going on would only cost money.
    this.#worker.on("lockRenewalFailed", (ids) => ids.forEach((id) => this.#worker.cancelJob(id)));
    sweepOldResults(connection);
  }

  get size(): number {
    return this.#running.size;
  }

  /** Takes no more tasks and finishes those that it has. At `deadline` it hands them back, and returns false. */
  async drain(deadline: AbortSignal): Promise<boolean> {
    const closed = this.#worker.close();
    await untilAborted(Promise.allSettled(this.#running), deadline).catch(() => {});
    const finished = this.size === 0;
    // Their results may still be on the way to the queue.
    if (finished) await untilAborted(closed, deadline).catch(() => {});
    this.#worker.cancelAllJobs();
    await waitAtMost(closed, HAND_BACK_MS);
    return finished;
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#running.add(work);
    return work.finally(() => this.#running.delete(work));
  }

  async #process(
    job: Job<Order>,
    token?: string,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<Delivery> {
    const delivery = await this.#run(job.data, signal).catch((error: unknown): Delivery => ({
      result: jobResult(failure(error)),
    }));
    const { result } = delivery;
    if (signal.aborted && result.exitCode !== 0) {
      await job.moveToWait(token).catch(() => {});
      throw new WaitingError();
    }
    this.#options.onResult(String(job.data.task?.id), result);
    this.#watchForOwnFault(result);
    return { ...delivery, result: { ...result, node: this.#options.node } };
  }

  async #run(order: Order, signal: AbortSignal): Promise<Delivery> {
    if (order.format !== WIRE_FORMAT) throw new UsageError("The batch and this worker need the same version of phi.");
    const task = underCeiling(parseTask(order.task), this.#options.settings);
    const { result, patch, figures, tries } = await this.#options.runner.run(task, {
      rank: this.#rank++,
      signal,
      scope: order.scope,
    });
    const metrics = tries ? tries.flatMap((each) => each.figures?.record ?? []) : figures?.record;
    if (!patch || patch.length <= MAX_PATCH_BYTES) return { result, patch: patch?.toBase64(), metrics };
    const tooLarge = new PhiError(
      "patch",
      `The patch is larger than the ${formatBytes(MAX_PATCH_BYTES)} that a queue takes.`,
    );
    return { result: { ...result, ...verdictOf(failure(tooLarge)) }, metrics };
  }

  /** A worker with a bad key fails faster than the others work, and would take the whole queue with it. */
  #watchForOwnFault(result: JobResult): void {
    if (result.usage.totalTokens > 0) this.#firstFaults = undefined;
    if (!this.#firstFaults || !OWN_FAULTS.includes(result.error?.kind ?? "")) return;
    const latest = (this.#firstFaults = [...this.#firstFaults, result].slice(-FIRST_FEW));
    if (latest.length < FIRST_FEW || !failedAlike(latest)) return;
    const message = `Stopped, as the first ${FIRST_FEW} tasks all failed in the same way: ${result.error?.message}`;
    this.#giveUp(new PhiError("worker", message));
  }
}

/** BullMQ looks at the age of results only when another job ends, so an idle queue would keep them for ever. */
function sweepOldResults({ name, client }: QueueConnection): void {
  // The worker reports a queue that fails.
  const queue = new Queue(name, { connection: client, skipMetasUpdate: true }).on("error", () => {});
  const sweep = (): void => {
    for (const state of ["completed", "failed"] as const) queue.clean(RESULT_LIFETIME_MS, 0, state).catch(() => {});
  };
  sweep();
  setInterval(sweep, SWEEP_EVERY_MS).unref();
}

/** It is the worker's key and machine: its limits are ceilings too, and without a shell it runs no task's command. */
function underCeiling(task: Task, own: Settings): Task {
  const settings = { ...task.settings };
  for (const { key, value } of givenWith("runsCommand", SETTINGS, settings)) {
    if (value === Reflect.get(own, key) || jobTools(own).hasShell) continue;
    throw new UsageError(`${key} needs a shell, which this worker's --tools leaves out.`);
  }
  // Set-up has the network, which a task must not gain by naming its command so.
  if (settings.setup && !own.setup && !own.network && own.mode !== "full") {
    throw new UsageError("setup needs the network. Start the worker with --network, or with a --setup of its own.");
  }
  for (const key of LIMITS) {
    const [asked, ceiling] = [settings[key], own[key]];
    if (asked && ceiling && ceiling !== SETTINGS[key].default) settings[key] = Math.min(asked, ceiling);
  }
  return { ...task, settings };
}
