import type { JobEnvironment } from "../../job/feature.ts";
import { requirePrice } from "../../job/model.ts";
import type { Settings, SettingsLayer } from "../../settings/index.ts";
import { UsageError } from "../../util/errors.ts";
import type { Awaitable } from "../../util/types.ts";
import type { BatchBudget } from "./budget.ts";
import { LocalRunner } from "./local.ts";
import type { OutDir } from "./out-dir.ts";
import type { RunTask } from "./runner.ts";
import type { Task } from "./task.ts";

/** Where tasks run. */
export interface TaskExecutor {
  /** Throws for a task that could not run there. */
  check(task: Task): Awaitable<void>;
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
      const model = await runner.check(task);
      if (budgeted) requirePrice(model, "--budget");
    },
    start: (_out, budget) => (task, slot) => runner.run(task, { ...slot, hooks: [budget.hooks(slot.rank)] }),
  };
}

export async function queueExecutor(
  { settings, environment, budgeted, resources }: ExecutorSetup,
  { queue, flags, signal }: { queue: string; flags: SettingsLayer; signal: AbortSignal },
): Promise<TaskExecutor> {
  const { connectQueue, remoteRunner, Submitter, withSubmitterDefaults } = await import("./queue/index.ts");
  const complete = await withSubmitterDefaults(settings, flags);
  const connection = resources.use(await connectQueue(queue, signal));
  return {
    check(task) {
      if (budgeted && (task.settings.maxCost ?? settings.maxCost) === undefined) {
        throw new UsageError("With --queue, --budget is shared out by the task. Pass --max-cost, or give maxCost.");
      }
    },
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
