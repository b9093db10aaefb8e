import { defaultModelId } from "../../../providers/model.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import { requirePrice } from "../../job/model.ts";
import type { Settings, SettingsLayer } from "../../settings/index.ts";
import { UsageError } from "../../util/errors.ts";
import type { Awaitable } from "../../util/types.ts";
import type { BatchBudget } from "./budget.ts";
import { LocalRunner } from "./local.ts";
import type { OutDir } from "./out-dir.ts";
import type { RunTask } from "./runner.ts";
import type { TaskSource } from "./sources.ts";
import { settingsFor, withAnswerSchema } from "./task-settings.ts";
import type { Task } from "./task.ts";

/** Where tasks run. */
export interface TaskExecutor {
  /** Throws for a task that could not run there. */
  check(task: Task): Awaitable<void>;
  /** The settings that a task would run with, as far as they are known here. */
  settingsOf: (task: Task) => Settings;
  /** For a task in a folder of this machine. Absent where folders are those of the workers. */
  sourceOf?(task: Task): Promise<TaskSource>;
  start(out: OutDir, budget: BatchBudget): Awaitable<RunTask>;
}

export interface ExecutorSetup {
  settings: Settings;
  environment: JobEnvironment;
  budgeted: boolean;
  resources: AsyncDisposableStack;
}

export async function localExecutor({
  settings,
  environment,
  budgeted,
  resources,
}: ExecutorSetup): Promise<TaskExecutor> {
  const runner = resources.use(await LocalRunner.open(settings, environment));
  return {
    async check(task) {
      const models = await runner.check(task);
      if (budgeted) for (const model of models) requirePrice(model, "--budget");
    },
    settingsOf(task) {
      const own = runner.settingsFor(task);
      return { ...own, model: own.model ?? defaultModelId(environment.env) };
    },
    sourceOf: (task) => runner.sources.find(task),
    start: (_out, budget) => (task, slot) => runner.run(task, { ...slot, hooks: [budget.hooks(slot.rank)] }),
  };
}

export async function queueExecutor(
  { settings, environment, budgeted, resources }: ExecutorSetup,
  { queue, flags, signal }: { queue: string; flags: SettingsLayer; signal: AbortSignal },
): Promise<TaskExecutor> {
  const { connectQueue, remoteRunner, Submitter, withSubmitterDefaults } = await import("./queue/index.ts");
  const withSchema = await withAnswerSchema(settings, signal);
  const complete = withSubmitterDefaults(withSchema, flags);
  const connection = resources.use(await connectQueue(queue, signal));
  return {
    check(task) {
      if (budgeted && (task.settings.maxCost ?? settings.maxCost) === undefined) {
        throw new UsageError("With --queue, --budget is shared out by the task. Pass --max-cost, or give maxCost.");
      }
    },
    settingsOf: (task) => settingsFor(withSchema, task, environment.env),
    async start(out, budget) {
      const submitter = resources.use(new Submitter(connection, (each) => environment.notice(each)));
      if (await submitter.lacksWorkers()) {
        environment.notice({
          level: "warning",
          message: "No worker is connected yet. Start phi worker with the same --queue.",
        });
      }
      return remoteRunner({ submitter, complete, out, budget, settings, environment });
    },
  };
}
