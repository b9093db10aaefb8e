import { messageOf, UsageError } from "../../core/errors.ts";
import { readAnswerSchema } from "../../job/answer-schema.ts";
import type { JobHost } from "../../job/host.ts";
import { failure, jobResult, verdictOf } from "../../job/result.ts";
import { SETTINGS, type Settings, type SettingsLayer } from "../../job/settings/index.ts";
import { labelOf } from "../../job/settings/session.ts";
import { flagName, type SettingTable } from "../../job/settings/setting.ts";
import { MetricsStore } from "../../job/stored-metrics.ts";
import { metricsEnabled } from "../../metrics/environment.ts";
import type { Budget } from "../budget.ts";
import type { OutDir } from "../out-dir.ts";
import type { RunTask } from "../runner.ts";
import { fingerprint, type Task, TASK_SETTINGS, type TaskSettings, writtenTask } from "../task.ts";
import type { Submitter } from "./submitter.ts";
import { WIRE_FORMAT } from "./wire.ts";

/** Beside the tasks' own settings, the flags that mean something to a submitter. */
const SUBMITTER_SETTINGS = ["schema", "meta", "cwd", "config", "isolated", "trust", "quiet", "noSession"];

/** Gives a task what the submitter was told. What it was not told is left to the worker. */
export async function withSubmitterDefaults(settings: Settings, flags: SettingsLayer): Promise<(task: Task) => Task> {
  const table: SettingTable = SETTINGS;
  for (const [key, setting] of Object.entries(table)) {
    if (!(key in flags) || [...TASK_SETTINGS, ...SUBMITTER_SETTINGS].includes(key)) continue;
    throw new UsageError(`--${flagName(key, setting)} does not go through a queue. Give it to phi worker.`);
  }
  const told = TASK_SETTINGS.filter((key) => key in flags || !Bun.deepEquals(settings[key], SETTINGS[key].default));
  const defaults: TaskSettings = Object.fromEntries(told.map((key) => [key, settings[key]]));
  const schema = settings.schema ? await readAnswerSchema(settings.schema) : undefined;
  const labels = settings.meta.map(labelOf);
  return (task) => {
    const { deny = [], protect = [] } = task.settings;
    const added = { deny: [...settings.deny, ...deny], protect: [...settings.protect, ...protect] };
    return {
      ...task,
      schema: task.schema ?? schema,
      meta: { ...Object.fromEntries(labels), ...task.meta },
      settings: { ...defaults, ...task.settings, ...added },
    };
  };
}

export interface Fleet {
  submitter: Submitter;
  /** From `withSubmitterDefaults`. */
  complete: (task: Task) => Task;
  out: OutDir;
  budget: Budget;
  settings: Settings;
  host: JobHost;
}

/** Runs tasks on workers. Their model calls cannot be seen from here, so a task reserves its whole `maxCost`. */
export async function remoteRunner({ submitter, complete, out, budget, settings, host }: Fleet): Promise<RunTask> {
  const [batch, scope] = [await out.identity(), crypto.randomUUID()];
  const metrics = metricsEnabled(host.env) && !settings.noSession ? new MetricsStore(host.env) : undefined;

  return async (given, { rank, signal }) => {
    const task = complete(given);
    const usd = task.settings.maxCost ?? 0;
    using reservation = await budget.reserve({ usd, rank, signal }).catch(() => void signal.throwIfAborted());
    if (!reservation) return { result: jobResult(verdictOf(failure(budget.error))) };

    // A restarted submitter finds its jobs under the same ids, but a task that is run again gets a new one.
    const id = `${batch}-${fingerprint([task, out.lastFinished(task)])}`;
    const delivery = await submitter.submit(id, { format: WIRE_FORMAT, scope, task: writtenTask(task) }, signal);
    const { result, patch } = delivery;
    out.charge(result.cost ?? usd);
    if (delivery.metrics) {
      await metrics?.saveForeign(delivery.metrics, `The record of task ${task.id}`).catch((error: unknown) => {
        host.notice({ level: "warning", message: `Metrics were not saved: ${messageOf(error)}` });
      });
    }
    return { result, patch: patch ? Buffer.from(patch, "base64") : undefined, onStored: () => submitter.forget(id) };
  };
}
