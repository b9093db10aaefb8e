import { SETTINGS } from "../../../features/index.ts";
import type { JobEnvironment } from "../../../job/feature.ts";
import { figureStore } from "../../../job/figures.ts";
import { failure, jobResult } from "../../../job/result.ts";
import { labelOf } from "../../../settings/core.ts";
import type { Settings, SettingsLayer } from "../../../settings/index.ts";
import { flagName, type SettingTable } from "../../../settings/setting.ts";
import { messageOf, UsageError } from "../../../util/errors.ts";
import type { BatchBudget } from "../budget.ts";
import type { OutDir } from "../out-dir.ts";
import type { RunTask } from "../runner.ts";
import { addedRestrictions } from "../task-settings.ts";
import { fingerprint, type Task, TASK_SETTINGS, type TaskSettings, writtenTask } from "../task.ts";
import type { Submitter } from "./submitter.ts";
import { WIRE_FORMAT } from "./wire.ts";

/** Gives a task what the submitter was told. What it was not told is left to the worker. */
export function withSubmitterDefaults(settings: Settings, flags: SettingsLayer): (task: Task) => Task {
  const table: SettingTable = SETTINGS;
  for (const [key, setting] of Object.entries(table)) {
    if (!(key in flags) || setting.task || setting.scope?.includes("queue")) continue;
    throw new UsageError(`--${flagName(key, setting)} does not go through a queue. Give it to phi worker.`);
  }
  const told = TASK_SETTINGS.filter((key) => key in flags || !Bun.deepEquals(settings[key], SETTINGS[key].default));
  const defaults: TaskSettings = Object.fromEntries(told.map((key) => [key, settings[key]]));
  const labels = settings.meta.map(labelOf);
  return (task) => ({
    ...task,
    schema: task.schema ?? settings.answerSchema,
    meta: { ...Object.fromEntries(labels), ...task.meta },
    settings: { ...defaults, ...task.settings, ...addedRestrictions(settings, task.settings) },
  });
}

export interface Fleet {
  submitter: Submitter;
  /** From `withSubmitterDefaults`. */
  complete: (task: Task) => Task;
  out: OutDir;
  budget: BatchBudget;
  settings: Settings;
  environment: JobEnvironment;
}

/** Runs tasks on workers. Their model calls cannot be seen from here, so a task reserves its whole `maxCost`. */
export async function remoteRunner({
  submitter,
  complete,
  out,
  budget,
  settings,
  environment,
}: Fleet): Promise<RunTask> {
  const [batch, scope] = [await out.identity(), crypto.randomUUID()];
  const figures = settings.noSession ? undefined : await figureStore(environment);

  return async (given, { rank, signal }) => {
    const task = complete(given);
    const usd = task.settings.maxCost ?? 0;
    using reservation = await budget.reserve({ usd, rank, signal }).catch(() => void signal.throwIfAborted());
    if (!reservation) return { result: jobResult(failure(budget.error)) };

    // A restarted submitter finds its jobs under the same ids, but a task that is run again gets a new one.
    const id = `${batch}-${fingerprint([task, out.lastFinished(task)])}`;
    const delivery = await submitter.submit(id, { format: WIRE_FORMAT, scope, task: writtenTask(task) }, signal);
    const { result, patch } = delivery;
    out.charge(result.cost ?? usd);
    for (const record of [delivery.metrics ?? []].flat()) {
      await figures?.import(record, `The record of task ${task.id}`).catch((error: unknown) => {
        environment.notice({ level: "warning", message: `Metrics were not saved: ${messageOf(error)}` });
      });
    }
    return { result, patch: patch ? Buffer.from(patch, "base64") : undefined, onStored: () => submitter.forget(id) };
  };
}
