import { resolve } from "node:path";
import type { Cli } from "../../../command/cli.ts";
import { command } from "../../../command/command.ts";
import type { Notice } from "../../../core/events.ts";
import { Interrupted } from "../../../job/result.ts";
import { count, dollars, text } from "../../../settings/schemas.ts";
import { option, toggle } from "../../../settings/setting.ts";
import { messageOf, UsageError } from "../../../util/errors.ts";
import { readUserInput } from "../../../util/files.ts";
import { formatDuration, plural } from "../../../util/text.ts";
import type { Awaitable } from "../../../util/types.ts";
import { pendingTasks, runBatch } from "../../batch/batch.ts";
import { BatchBudget } from "../../batch/budget.ts";
import { localExecutor, queueExecutor } from "../../batch/executors.ts";
import { OutDir } from "../../batch/out-dir.ts";
import { Progress } from "../../batch/progress.ts";
import { summarize, summaryTable } from "../../batch/summary.ts";
import { MAX_FILE_BYTES, readTasks } from "../../batch/task-file.ts";
import { refuseWidening } from "../../batch/task-settings.ts";
import type { Task } from "../../batch/task.ts";
import { endNotice, RUN_FLAGS } from "../many-jobs.ts";
import { readStdin } from "../stdin.ts";

const LOCAL_JOBS = 8;
const QUEUED_JOBS = 10_000;
/** Hundreds of tasks have processes to end and worktrees to remove. */
const GRACE_MS = 10_000;

const BATCH_FLAGS = {
  out: option(text, { alias: "o", value: "DIR", help: "Where results and patches go; the same DIR resumes the batch" }),
  jobs: option(count, {
    alias: "j",
    value: "N",
    help: "Tasks at once",
    shownDefault: `${LOCAL_JOBS}, or ${QUEUED_JOBS} with --queue`,
  }),
  budget: option(dollars, { value: "USD", help: "The most that the whole batch may spend, over all its starts" }),
  retryFailed: toggle({ help: "Run the tasks that failed again" }),
  queue: option(text, { value: "URL", help: "Have phi worker run the tasks, through this Redis or Valkey server" }),
  json: toggle({ help: "Print the closing summary as JSON" }),
};

export const batchCommand = command({
  meta: {
    description: "Run many tasks, here or on workers. Run flags are the tasks' defaults and their safety ceiling",
  },
  example: [
    `phi batch tasks.jsonl --jobs 20 --out out --verify "npm test" --budget 25`,
    "phi batch tasks.jsonl --out out --queue redis://queue.internal",
  ].join("\n"),
  args: {
    file: {
      type: "positional",
      description: 'Tasks as JSON Lines, each {"id", "prompt"}; - reads standard input',
      required: true,
    },
  },
  flags: { ...BATCH_FLAGS, ...RUN_FLAGS, json: BATCH_FLAGS.json },
  async run({ args: { file }, data: { cli, flags } }) {
    const {
      out: dir,
      jobs,
      budget: limit,
      retryFailed = false,
      queue = cli.env.PHI_QUEUE_URL,
      json,
      ...runFlags
    } = flags;
    if (!dir) throw new UsageError("phi batch needs --out DIR, a folder for the results.");
    const settings = await cli.enterSettings(runFlags);
    const started = performance.now();
    let progress: Progress | undefined;
    const notice = (each: Notice): void => {
      progress?.clear();
      cli.notice(each);
    };

    await using resources = new AsyncDisposableStack();
    const setup = { settings, environment: cli.environment({ notice }), budgeted: limit !== undefined, resources };
    const executor = queue
      ? await queueExecutor(setup, { queue, flags: runFlags, signal: cli.signal })
      : await localExecutor(setup);
    const check = (task: Task): Awaitable<void> => {
      refuseWidening(settings, task);
      return executor.check(task);
    };
    const name = file === "-" ? "stdin" : file;
    const all = await readTasks({ name, bytes: await readInput(cli, file, settings.cwd), cwd: settings.cwd, check });

    const out = resources.use(await OutDir.open(resolve(settings.cwd, dir)));
    const tasks = pendingTasks(all, out, retryFailed);
    const budget = new BatchBudget(out, limit);
    const skipped = all.length > tasks.length ? `, and skipping ${all.length - tasks.length} with a result` : "";
    notice({ level: "info", message: `Running ${plural(tasks.length, "task")}${skipped}.` });
    const runTask = await executor.start(out, budget);

    cli.graceMs = GRACE_MS;
    if (!settings.quiet && tasks.length > 0) progress = resources.use(new Progress(tasks.length, cli.stderr, cli.env));
    const stoppedBy = await runBatch({
      ...{ tasks, runTask, out, budget, signal: cli.signal },
      jobs: jobs ?? (queue ? QUEUED_JOBS : LOCAL_JOBS),
      onResult({ id }, result) {
        progress?.add(result);
        if (result.exitCode !== 0) notice(endNotice(id, result));
      },
    });
    await resources.disposeAsync();

    const summary = summarize(all, out);
    const exitCode = summary.done === all.length ? 0 : exitCodeFor(stoppedBy, budget);
    const durationMs = Math.round(performance.now() - started);
    if (stoppedBy) cli.log.error(messageOf(stoppedBy));
    cli.log.info(`Took ${formatDuration(durationMs)}. The results are in ${out.resultsFile}`);
    await cli.stderr.flush();
    await (json
      ? cli.printJson({ exitCode, ...summary, durationMs, results: out.resultsFile })
      : cli.print(summaryTable(summary)));
    return exitCode;
  },
});

function exitCodeFor(stoppedBy: unknown, budget: BatchBudget): number {
  if (stoppedBy instanceof Interrupted) return stoppedBy.exitCode;
  return stoppedBy && budget.isSpent ? 3 : 1;
}

async function readInput(cli: Cli, file: string, cwd: string): Promise<Uint8Array> {
  if (file === "-") return readStdin(cli, { signal: cli.signal, maxBytes: MAX_FILE_BYTES, optional: false });
  return readUserInput(resolve(cwd, file), cli.signal, MAX_FILE_BYTES);
}
