import { formatTable } from "../../render/table.ts";
import { formatCost } from "../../util/text.ts";
import type { OutDir, Stored } from "./out-dir.ts";
import type { Task } from "./task.ts";

export interface Summary {
  tasks: number;
  done: number;
  failed: number;
  notRun: number;
  /** Of the results as they stand. */
  cost: number | null;
  endings: { stopReason: string; exitCode: number; tasks: number; cost: number | null }[];
  /** If some task had several tries: how each model did in those tasks. */
  ladder?: { model: string; tries: number; passed: number; cost: number | null }[];
}

export function totalCost(parts: readonly { cost: number | null }[]): number | null {
  return parts.some(({ cost }) => cost === null) ? null : parts.reduce((sum, { cost }) => sum + Number(cost), 0);
}

function ladderOf(results: readonly Stored[]): Summary["ladder"] {
  const all = results.flatMap(({ tries = [] }) => tries);
  if (all.length === 0) return undefined;
  return Array.from(
    Map.groupBy(all, ({ model = "default" }) => model),
    ([model, tries]) => ({
      model,
      tries: tries.length,
      passed: tries.filter(({ exitCode }) => exitCode === 0).length,
      cost: totalCost(tries),
    }),
  );
}

/** How all the tasks stand, whichever start ran them. */
export function summarize(tasks: readonly Task[], out: OutDir): Summary {
  const results = tasks.flatMap((task) => out.resultOf(task) ?? []).sort((a, b) => a.exitCode - b.exitCode);
  const groups = Map.groupBy(results, ({ exitCode, stopReason }) => `${exitCode} ${stopReason}`).values();
  const endings = [...groups].map((group) => {
    const { stopReason, exitCode } = group[0]!;
    return { stopReason, exitCode, tasks: group.length, cost: totalCost(group) };
  });
  const done = results.filter(({ exitCode }) => exitCode === 0).length;
  const [failed, notRun] = [results.length - done, tasks.length - results.length];
  return { tasks: tasks.length, done, failed, notRun, cost: totalCost(results), endings, ladder: ladderOf(results) };
}

export function summaryTable({ tasks, notRun, cost, endings, ladder }: Summary): string {
  const rows = endings.map((each) => [
    each.exitCode === 0 ? "done" : `failed: ${each.stopReason}`,
    each.exitCode,
    each.tasks,
    formatCost(each.cost),
  ]);
  if (notRun > 0) rows.push(["not run", "-", notRun, "-"]);
  const table = formatTable(["RESULT", "EXIT", "TASKS", "COST"], [...rows, ["all", "-", tasks, formatCost(cost)]]);
  if (!ladder) return table;
  const rungs = ladder.map((each) => [each.model, each.tries, each.passed, formatCost(each.cost)]);
  return `${table}\n\n${formatTable(["MODEL", "TRIES", "PASSED", "COST"], rungs)}`;
}
