import { resolve } from "node:path";
import type { Cli } from "../../command/cli.ts";
import type { Notice } from "../../core/events.ts";
import { Interrupted } from "../../job/result.ts";
import type { Settings, SettingsLayer } from "../../settings/index.ts";
import { messageOf } from "../../util/errors.ts";
import { readUserInput } from "../../util/files.ts";
import { formatDuration } from "../../util/text.ts";
import { runBatch } from "../batch/batch.ts";
import { BatchBudget } from "../batch/budget.ts";
import { writeComparison } from "../batch/compare/index.ts";
import { comparisonText } from "../batch/compare/text.ts";
import { type Experiment, isJudged, trialsOf } from "../batch/compare/trials.ts";
import { describePlan, planTable } from "../batch/dry-run.ts";
import { localExecutor, queueExecutor, type TaskExecutor } from "../batch/executors.ts";
import { namedTaskReader } from "../batch/named-tasks.ts";
import { OutDir } from "../batch/out-dir.ts";
import { planBatch, type Planned, type Planning, planText } from "../batch/plan.ts";
import { Progress } from "../batch/progress.ts";
import { RemoteRefs } from "../batch/remote-refs.ts";
import { summarize, summaryTable } from "../batch/summary.ts";
import { MAX_FILE_BYTES, readTasks } from "../batch/task-file.ts";
import { refuseWidening } from "../batch/task-settings.ts";
import type { Task } from "../batch/task.ts";
import { endNotice } from "./many-jobs.ts";
import { readStdin } from "./stdin.ts";

export const LOCAL_JOBS = 8;
export const QUEUED_JOBS = 10_000;
/** Hundreds of tasks have processes to end and worktrees to remove. */
const GRACE_MS = 10_000;

/** What `phi batch` was asked for. */
export interface BatchRequest {
  /** As it was typed. */
  file: string;
  settings: Settings;
  /** The run flags alone, without the config. */
  flags: SettingsLayer;
  /** Only a dry run can do without it. */
  out?: string;
  jobs?: number;
  budget?: number;
  queue?: string;
  experiment?: Experiment;
  retryFailed?: boolean;
  keepOutdated?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

/** Reads the tasks, runs those without a result that stands, and prints how all of them stand. Returns the exit code. */
export async function batchMain(cli: Cli, request: BatchRequest): Promise<number> {
  const { settings, flags, queue, experiment, dryRun, retryFailed, keepOutdated } = request;
  const started = performance.now();
  let progress: Progress | undefined;
  const notice = (each: Notice): void => {
    progress?.clear();
    cli.notice(each);
  };

  await using resources = new AsyncDisposableStack();
  const setup = {
    settings,
    environment: cli.environment({ notice }),
    budgeted: request.budget !== undefined,
    resources,
  };
  const executor = await (queue ? queueExecutor(setup, { queue, flags, signal: cli.signal }) : localExecutor(setup));
  const runsOf = (task: Task): Task[] => (experiment ? trialsOf(task, experiment).flat() : [task]);
  const tasks = await checkedTasks(cli, request, { executor, runsOf });
  const all = tasks.flatMap(runsOf);

  const dir = request.out && resolve(settings.cwd, request.out);
  const out = resources.use(dir ? await OutDir.open(dir, { readOnly: dryRun }) : OutDir.none());
  const [remotes, taskFile] = [new RemoteRefs(cli.env, cli.signal), resolve(settings.cwd, request.file)];
  const planning = { out, executor, remotes, taskFile, retryFailed, keepOutdated, warn: cli.log.warn };
  const planned = await planBatch(all, planning);
  cli.signal.throwIfAborted();
  cli.log.info(`${dryRun ? "Would run" : "Running"} ${planText(planned, all.length)}.`);
  if (dryRun) return printPlan(cli, planned, { ...planning, json: request.json });

  const budget = new BatchBudget(out, request.budget);
  const runTask = await executor.start(out, budget);
  cli.graceMs = GRACE_MS;
  if (!settings.quiet && planned.length > 0) {
    progress = resources.use(new Progress(planned.length, cli.stderr, cli.env));
  }
  const succeeded = (task: Task): boolean => {
    const stored = out.resultOf(task);
    return stored !== undefined && (experiment ? isJudged(stored) : stored.exitCode === 0);
  };
  const stoppedBy = await runBatch({
    ...{ runTask, out, budget, signal: cli.signal },
    tasks: planned.map(({ task }) => task),
    jobs: request.jobs ?? (queue ? QUEUED_JOBS : LOCAL_JOBS),
    settingsOf: executor.settingsOf,
    measuring: experiment !== undefined,
    onResult(task, result) {
      progress?.add(result);
      if (!succeeded(task)) notice(endNotice(task.id, result));
    },
  });
  await resources.disposeAsync();

  const summary = summarize(all, out);
  const comparison = experiment && (await writeComparison({ tasks, experiment, executor, out, warn: cli.log.warn }));
  const exitCode = all.every(succeeded) ? 0 : exitCodeFor(stoppedBy, budget);
  const durationMs = Math.round(performance.now() - started);
  if (stoppedBy) cli.log.error(messageOf(stoppedBy));
  cli.log.info(`Took ${formatDuration(durationMs)}. The results are in ${out.resultsFile}`);
  if (comparison) cli.log.info(`The plot is in ${comparison.page}`);
  await cli.stderr.flush();
  await (request.json
    ? cli.printJson({ exitCode, ...summary, durationMs, results: out.resultsFile, comparison })
    : cli.print(summaryTable(summary) + (comparison ? `\n\n${comparisonText(comparison)}` : "")));
  return exitCode;
}

async function checkedTasks(
  cli: Cli,
  { file, settings, flags, experiment }: BatchRequest,
  { executor, runsOf }: { executor: TaskExecutor; runsOf: (task: Task) => Task[] },
): Promise<Task[]> {
  return readTasks({
    name: file === "-" ? "stdin" : file,
    bytes: await readInput(cli, file, settings.cwd),
    cwd: settings.cwd,
    runsEach: experiment ? (experiment.models.length || 1) * experiment.repeats : 1,
    readNamed: namedTaskReader(settings, flags, cli.environment()),
    async check(task) {
      refuseWidening(settings, task);
      for (const run of runsOf(task)) await executor.check(run);
    },
  });
}

async function printPlan(
  cli: Cli,
  planned: readonly Planned[],
  planning: Planning & { json?: boolean },
): Promise<number> {
  const rows = await describePlan(planned, planning);
  const unreachable = rows.filter(({ error }) => error);
  for (const { id, error } of unreachable) cli.log.error(`${id}: ${error}`);
  await cli.stderr.flush();
  if (planning.json) await cli.printJson(rows);
  else if (rows.length > 0) await cli.print(planTable(rows));
  return unreachable.length > 0 ? 2 : 0;
}

function exitCodeFor(stoppedBy: unknown, budget: BatchBudget): number {
  if (stoppedBy instanceof Interrupted) return stoppedBy.exitCode;
  return stoppedBy && budget.isSpent ? 3 : 1;
}

async function readInput(cli: Cli, file: string, cwd: string): Promise<Uint8Array> {
  if (file === "-") return readStdin(cli, { signal: cli.signal, maxBytes: MAX_FILE_BYTES, optional: false });
  return readUserInput(resolve(cwd, file), cli.signal, MAX_FILE_BYTES);
}
