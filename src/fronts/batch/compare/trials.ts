import { UsageError } from "../../../util/errors.ts";
import { BUDGET_KIND } from "../budget.ts";
import type { OutDir, Stored } from "../out-dir.ts";
import { totalCost } from "../summary.ts";
import { fitsFileName, type Task } from "../task.ts";
import type { Outcome, TaskOutcomes } from "./orders.ts";

const EXIT_UNAVAILABLE = 75;

/** What `--compare` and `--repeat` ask for. */
export interface Experiment {
  /** Empty to repeat each task with the model that it has. */
  models: readonly string[];
  repeats: number;
}

/** A task's runs, for each model. Their ids stay the same when a later start adds models or repeats. */
export function trialsOf(task: Task, { models, repeats }: Experiment): Task[][] {
  if (models.length > 0 && (task.settings.model || task.settings.escalate?.length)) {
    throw new UsageError("With --compare, a task cannot name models of its own.");
  }
  return (models.length > 0 ? models : [undefined]).map((model) =>
    Array.from({ length: repeats }, (_, index) => {
      const id = `${task.id}${model ? `@${model}` : ""}#${index + 1}`;
      if (!fitsFileName(id)) throw new UsageError("id: with the model's name, it is too long for a file name.");
      const meta = { task: task.id, ...task.meta, repeat: index + 1 };
      return { ...task, id, meta, settings: model ? { ...task.settings, model } : task.settings };
    }),
  );
}

/** Whether a run says something about its model. An outage, a bad key or a failed set-up does not. */
export function isJudged({
  exitCode,
  answered,
  errorKind = "",
}: Pick<Stored, "exitCode" | "answered" | "errorKind">): boolean {
  return (
    exitCode === 0 ||
    (answered && exitCode !== EXIT_UNAVAILABLE && ![BUDGET_KIND, "auth", "quota", "unreachable"].includes(errorKind))
  );
}

function outcomeOf(runs: readonly Stored[]): Outcome {
  const cost = totalCost(runs);
  return {
    solved: runs.filter(({ exitCode }) => exitCode === 0).length / runs.length,
    cost: cost === null ? null : cost / runs.length,
    durationMs: runs.reduce((sum, { durationMs }) => sum + durationMs, 0) / runs.length,
  };
}

/** Nothing unless every model has a run that was judged, since models can only be compared on the same tasks. */
export function outcomesOf(task: Task, experiment: Experiment, out: OutDir): TaskOutcomes | undefined {
  const runs = trialsOf(task, experiment).map((trials) =>
    trials.flatMap((trial) => out.resultOf(trial) ?? []).filter(isJudged),
  );
  return runs.every(({ length }) => length > 0) ? { id: task.id, outcomes: runs.map(outcomeOf) } : undefined;
}
