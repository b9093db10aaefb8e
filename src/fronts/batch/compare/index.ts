import type { Settings, SettingsLayer } from "../../../settings/index.ts";
import { UsageError } from "../../../util/errors.ts";
import { plural } from "../../../util/text.ts";
import type { TaskExecutor } from "../executors.ts";
import type { OutDir } from "../out-dir.ts";
import type { Task } from "../task.ts";
import { compareModels, type Comparison } from "./orders.ts";
import { comparisonPage } from "./page.ts";
import { type Experiment, outcomesOf } from "./trials.ts";

const MAX_MODELS = 20;

export function experimentOf(models: readonly string[] = [], repeats?: number): Experiment | undefined {
  if (models.length > MAX_MODELS) throw new UsageError(`--compare takes up to ${MAX_MODELS} models.`);
  const twice = models.find((model, index) => models.indexOf(model) !== index);
  if (twice) throw new UsageError(`--compare names ${twice} twice. To run a model several times, use --repeat.`);
  return models.length > 0 || repeats ? { models, repeats: repeats ?? 1 } : undefined;
}

/** No other model may do a compared one's work. With no `--model`, `--base-url` belongs to the first. */
export function settingsToCompare(settings: Settings, flags: SettingsLayer, experiment?: Experiment): Settings {
  const [first] = experiment?.models ?? [];
  if (!first) return settings;
  const other = ["fallback", "escalate"].find((key) => key in flags);
  if (other) throw new UsageError(`--compare judges each model alone, so it cannot go with --${other}.`);
  return { ...settings, model: settings.model ?? first, fallback: [], escalate: [] };
}

export interface ComparisonSource {
  tasks: readonly Task[];
  experiment: Experiment;
  executor: TaskExecutor;
  out: OutDir;
  warn(message: string): void;
}

/** Works the comparison out from the results as they stand, and writes its page. Nothing if no task is complete. */
export async function writeComparison(source: ComparisonSource): Promise<(Comparison & { page: string }) | undefined> {
  const { tasks, experiment, executor, out } = source;
  const complete = tasks.flatMap((task) => outcomesOf(task, experiment, out) ?? []);
  if (complete.length < tasks.length) {
    const left = plural(tasks.length - complete.length, "task");
    source.warn(`The comparison leaves out ${left} that some model did not get to try, as in an outage.`);
  }
  if (complete.length === 0) return undefined;
  const ladderOf = ({ model = "default", escalate }: Settings): string => [model, ...escalate].join(" → ");
  const ownModels = (): string => [...new Set(tasks.map((task) => ladderOf(executor.settingsOf(task))))].join(", ");
  const comparison = compareModels(experiment.models.length > 0 ? experiment.models : [ownModels()], complete);
  return { ...comparison, page: await out.write("comparison.html", comparisonPage(comparison)) };
}
