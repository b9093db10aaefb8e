import pLimit from "p-limit";
import { SETTINGS } from "../../features/index.ts";
import { jobTools } from "../../job/tools.ts";
import type { Settings } from "../../settings/index.ts";
import { checkCommand } from "../../settings/setting.ts";
import { messageOf } from "../../util/errors.ts";
import { plural } from "../../util/text.ts";
import { BUDGET_KIND } from "./budget.ts";
import type { TaskExecutor } from "./executors.ts";
import type { OutDir, Stored } from "./out-dir.ts";
import type { RemoteRefs } from "./remote-refs.ts";
import { mayWrite } from "./task-settings.ts";
import { fingerprint, isRemote, type Task, type TaskSettings } from "./task.ts";
import { WorkingFiles } from "./working-files.ts";

type Key = keyof TaskSettings;

/** Each may start git. */
export const CHECKS_AT_ONCE = 8;
/** They decide how hard a task is tried, and not what its result means. */
const EFFORT = new Set(["verifyAttempts", "noVerifyFirst", "tries", "escalate", "race"]);
const DONE_MEANS = (Object.keys(SETTINGS) as Key[]).filter((key) => SETTINGS[key].group === "Done means");
/** What a task is asked, and how it is judged. */
const QUESTION: Key[] = ["system", "appendSystem", "setup", ...DONE_MEANS.filter((key) => !EFFORT.has(key))];
/** Who answers. Work that passed its check is as good from one model as from another. */
const ANSWERER: Key[] = ["model", "thinking"];

/** A task that is to run, and why. */
export interface Planned {
  task: Task;
  reason: string;
}

export interface Planning {
  out: OutDir;
  executor: TaskExecutor;
  remotes: RemoteRefs;
  /** Its path, since a commit that only edits the task file outdates nothing. */
  taskFile: string;
  retryFailed?: boolean;
  keepOutdated?: boolean;
  warn: (message: string) => void;
}

/** Stored with a result, so that a later start can tell which of the settings that it depends on have changed. */
export function settingHashes(settings: Settings): Record<string, string> {
  const given = [...QUESTION, ...ANSWERER].filter((key) => !Bun.deepEquals(settings[key], SETTINGS[key].default));
  const values = [
    ...given.map((key) => [key, Array.isArray(settings[key]) ? settings[key].toSorted() : settings[key]] as const),
    ["schema", settings.answerSchema] as const,
    ["mode", mayWrite(settings) ? undefined : "read-only"] as const,
  ];
  return Object.fromEntries(values.flatMap(([key, value]) => (value ? [[key, fingerprint(value).slice(0, 8)]] : [])));
}

/** The tasks that have no result that stands; then, if wanted, the failed ones. `out` is told which are outdated. */
export async function planBatch(tasks: readonly Task[], planning: Planning): Promise<Planned[]> {
  const { out, executor, remotes, retryFailed = false, keepOutdated } = planning;
  const workingFiles = new WorkingFiles(out.results(), planning.taskFile);
  const unchecked = new Set<string>();

  async function whyMoved(task: Task, stored: Stored, settings: Settings): Promise<string | undefined> {
    const { repo, ref } = task;
    const named = repo !== undefined || ref !== undefined;
    if (!stored.commit || (!named && jobTools(settings).tools.length === 0)) return undefined;
    const remote = repo !== undefined && isRemote(repo);
    const source = remote ? undefined : await executor.sourceOf?.(task);
    if (source && !named) return workingFiles.whyOutdated(source.checkout, stored, out.patchFile(task));
    const commit = remote ? await remotes.commitOf(repo, ref) : source?.commit;
    return commit && commit !== stored.commit ? "new commits" : undefined;
  }

  async function whyOutdated(task: Task, stored: Stored): Promise<string | undefined> {
    const settings = executor.settingsOf(task);
    const changed = changedSettings(stored, settings, retryFailed);
    if (changed.length > 0) return `${changed.join(", ")} changed`;
    // To run it again would only replace its result with this failure.
    return whyMoved(task, stored, settings).catch((error: unknown) => void unchecked.add(messageOf(error)));
  }

  async function whyRun(task: Task): Promise<string | undefined> {
    const stored = out.resultOf(task);
    if (!stored) return out.lastFinished(task) ? "edited" : "new";
    if (stored.errorKind === BUDGET_KIND) return "cut short";
    const outdated = keepOutdated ? undefined : await whyOutdated(task, stored);
    if (outdated) out.outdate(task);
    return outdated ?? (retryFailed && stored.exitCode !== 0 ? "failed" : undefined);
  }

  const reasons = await pLimit(CHECKS_AT_ONCE).map(tasks, whyRun);
  for (const problem of unchecked) planning.warn(`Kept results that may be outdated. ${problem}`);
  const planned = tasks.flatMap((task, index) => (reasons[index] ? { task, reason: reasons[index] } : []));
  return planned.sort((a, b) => Number(a.reason === "failed") - Number(b.reason === "failed"));
}

function changedSettings(stored: Stored, settings: Settings, retryFailed: boolean): string[] {
  const { settingHashes: before, verify, exitCode } = stored;
  // A result of phi 0.1 has no hashes, but does name its check.
  if (!before) return exitCode === 0 && verify !== checkCommand(SETTINGS, settings) ? ["verify"] : [];
  const now = settingHashes(settings);
  // `--retry-failed` with a stronger model asks to keep what has succeeded.
  const ignored: string[] = exitCode === 0 && (verify || retryFailed) ? ANSWERER : [];
  return Object.keys({ ...before, ...now }).filter((key) => before[key] !== now[key] && !ignored.includes(key));
}

/** As in `3 tasks (new: 2; verify changed: 1), and skipping 5 with a result`. */
export function planText(planned: readonly Planned[], total: number): string {
  const groups = [...Map.groupBy(planned, ({ reason }) => reason)];
  const reasons = groups.map(([reason, { length }]) => `${reason}: ${length}`).join("; ");
  const why = groups.some(([reason]) => reason !== "new") ? ` (${reasons})` : "";
  const skipped = total > planned.length ? `, and skipping ${total - planned.length} with a result` : "";
  return plural(planned.length, "task") + why + skipped;
}
