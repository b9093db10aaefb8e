import { UsageError } from "../core/errors.ts";
import type { Awaitable } from "../core/types.ts";
import type { JobHost } from "../job/host.ts";
import { requirePrice } from "../job/model.ts";
import type { Settings, SettingsLayer } from "../job/settings/index.ts";
import type { Budget } from "./budget.ts";
import { LocalRunner } from "./local.ts";
import type { OutDir } from "./out-dir.ts";
import type { RunTask } from "./runner.ts";
import type { Task } from "./task.ts";

/** Where tasks run. */
export interface Venue {
  /** Throws for a task that could not run there. */
  check(task: Task): Awaitable<void>;
  start(out: OutDir, budget: Budget): Awaitable<RunTask>;
}

export interface VenueSetup {
  settings: Settings;
  host: JobHost;
  budgeted: boolean;
  resources: AsyncDisposableStack;
}

export async function here({ settings, host, budgeted, resources }: VenueSetup): Promise<Venue> {
  const runner = resources.use(await LocalRunner.open(settings, host));
  return {
    async check(task) {
      const model = await runner.check(task);
      if (budgeted) requirePrice(model, "--budget");
    },
    start: (_out, budget) => (task, turn) => runner.run(task, { ...turn, hooks: [budget.hooks(turn.rank)] }),
  };
}

export async function onWorkers(
  { settings, host, budgeted, resources }: VenueSetup,
  { queue, flags, signal }: { queue: string; flags: SettingsLayer; signal: AbortSignal },
): Promise<Venue> {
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
      const submitter = resources.use(new Submitter(connection, (each) => host.notice(each)));
      if (await submitter.lacksWorkers()) {
        host.notice({
          level: "warning",
          message: "No worker is connected yet. Start phi worker with the same --queue.",
        });
      }
      return remoteRunner({ submitter, complete, out, budget, settings, host });
    },
  };
}
