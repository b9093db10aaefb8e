import pLimit from "p-limit";
import { SETTINGS } from "../../features/index.ts";
import { formatTable } from "../../render/table.ts";
import { checkCommand } from "../../settings/setting.ts";
import { messageOf } from "../../util/errors.ts";
import { CHECKS_AT_ONCE, type Planned, type Planning } from "./plan.ts";
import { isRemote } from "./task.ts";

/** What `--dry-run` says of a task. */
export interface PlanRow {
  id: string;
  reason: string;
  model?: string;
  repository?: string;
  commit?: string;
  setup?: string;
  verify?: string;
  /** Why its repository could not be fetched. */
  error?: string;
}

export async function describePlan(planned: readonly Planned[], { executor, remotes }: Planning): Promise<PlanRow[]> {
  return pLimit(CHECKS_AT_ONCE).map(planned, async ({ task, reason }) => {
    const { id, repo, ref } = task;
    const settings = executor.settingsOf(task);
    const [{ model, setup }, verify] = [settings, checkCommand(SETTINGS, settings)];
    const row: PlanRow = { id, reason, model, repository: repo, setup, verify };
    if (!repo || !isRemote(repo)) {
      // A task that only reads needs no repository.
      const source = await executor.sourceOf?.(task).catch(() => undefined);
      return { ...row, ...source?.provenance };
    }
    return remotes.commitOf(repo, ref).then(
      (commit) => ({ ...row, commit }),
      (error: unknown) => ({ ...row, error: messageOf(error) }),
    );
  });
}

export function planTable(rows: readonly PlanRow[]): string {
  const cells = rows.map(({ id, reason, model, repository, commit, setup, verify }) =>
    [id, reason, model, repository, commit?.slice(0, 8), setup, verify].map((cell) => cell ?? "-"),
  );
  return formatTable(["TASK", "REASON", "MODEL", "REPOSITORY", "COMMIT", "SETUP", "VERIFY"], cells);
}
