import { hostname } from "node:os";
import { command } from "../../../command/command.ts";
import { modelName } from "../../../core/provider.ts";
import { chooseModel } from "../../../job/model.ts";
import { Interrupted } from "../../../job/result.ts";
import { count, duration, text } from "../../../settings/schemas.ts";
import { option, withDefaults } from "../../../settings/setting.ts";
import { untilAborted } from "../../../util/async.ts";
import { UsageError } from "../../../util/errors.ts";
import { plural } from "../../../util/text.ts";
import { LocalRunner } from "../../batch/local.ts";
import { DRAIN_FLAG, drainDeadline, endNotice, RUN_FLAGS } from "../many-jobs.ts";

const WORKER_FLAGS = {
  queue: option(text, { value: "URL", help: "The Redis or Valkey server", shownDefault: "PHI_QUEUE_URL" }),
  jobs: option(count, { alias: "j", value: "N", help: "Tasks at once", default: 8 }),
  lease: option(duration, {
    value: "DURATION",
    help: "How long this worker may be silent before its tasks go to another",
    default: 30_000,
    shownDefault: "30s",
  }),
  ...DRAIN_FLAG,
};

export const workerCommand = command({
  meta: {
    description: "Run the tasks that phi batch puts on a queue. No task gets more than the run flags given here permit",
  },
  example: "PHI_NODE_ID=node-1 phi worker --queue redis://queue.internal --jobs 20 --max-cost 2",
  flags: { ...WORKER_FLAGS, ...RUN_FLAGS },
  async run({ data: { cli, flags } }) {
    const { queue = cli.env.PHI_QUEUE_URL, jobs, lease, drain, ...runFlags } = flags;
    if (!queue) throw new UsageError("phi worker needs --queue URL, or PHI_QUEUE_URL.");
    const options = withDefaults(WORKER_FLAGS, { jobs, lease, drain });
    const given = await cli.enterSettings(runFlags);
    const node = cli.env.PHI_NODE_ID?.trim() || hostname();
    // In the environment, the queue's password is kept from commands and masked like any other.
    const environment = cli.environment({ env: { ...cli.env, PHI_NODE_ID: node, PHI_QUEUE_URL: queue } });
    // What would fail every task fails now.
    const settings = { ...given, model: modelName((await chooseModel(given, environment)).model) };
    await using runner = await LocalRunner.open(settings, environment, { confined: true });

    const { connectQueue, TaskWorker } = await import("../../batch/queue/index.ts");
    using connection = await connectQueue(queue, cli.signal);
    const { notice } = cli;
    const worker = new TaskWorker({
      ...{ connection, runner, settings, node, notice },
      jobs: options.jobs,
      leaseMs: options.lease,
      onResult: (id, result) => notice(endNotice(id, result)),
    });
    notice({ level: "info", message: `${node} takes up to ${plural(options.jobs, "task")} from ${connection.shown}` });
    cli.graceMs += options.drain;

    const reason: unknown = await untilAborted(worker.broken, cli.signal).catch((error: unknown) => error);
    const finished = await worker.drain(drainDeadline(cli, options.drain, worker.size));
    if (finished && reason instanceof Interrupted) return 0;
    throw reason;
  },
});
