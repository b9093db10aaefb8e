import { formatTable } from "../../../render/table.ts";
import { formatCost, formatDuration, plural } from "../../../util/text.ts";
import type { Comparison, Recommendation, Score } from "./orders.ts";

export const SCORE_HEADINGS = ["Solved", "95% interval", "Cost a task", "Time a task"];

export function percent(rate: number): string {
  return `${(100 * rate).toFixed(1)}%`;
}

export function orderName({ models }: Score): string {
  return models.join(" → ");
}

export function scoreCells({ solveRate, interval, cost, durationMs }: Score): string[] {
  return [percent(solveRate), interval.map(percent).join(" to "), formatCost(cost), formatDuration(durationMs)];
}

export function flagsOf({ models: [first, ...later] }: Score): string {
  return [`--model ${first}`, ...later.map((model) => `--escalate ${model}`)].join(" ");
}

export function verdictText({ chosenOn, judgedOn, order, bestModel }: Recommendation): string {
  const figures = (score: Score): string => {
    const [solved, interval, cost] = scoreCells(score);
    return `${solved} (${interval}) at ${cost} a task`;
  };
  const verdict = `Chosen on ${plural(chosenOn, "task")}. On the other ${judgedOn}, it solves ${figures(order)}.`;
  if (orderName(order) === orderName(bestModel)) return verdict;
  const doubt =
    order.solveRate < bestModel.solveRate
      ? " That is more, so compare on more tasks before you rely on the order."
      : "";
  return `${verdict}\nThe best single model, ${orderName(bestModel)}, solves ${figures(bestModel)} there.${doubt}`;
}

function scoreTable(title: string, scores: readonly Score[]): string {
  const headings = [title, ...SCORE_HEADINGS].map((heading) => heading.toUpperCase());
  return formatTable(
    headings,
    scores.map((score) => [orderName(score), ...scoreCells(score)]),
  );
}

export function comparisonText({ models, orders, recommended }: Comparison): string {
  const parts = [
    scoreTable("Model", models),
    orders.length > 0 && scoreTable("Best orders", orders),
    recommended && `Recommended: ${flagsOf(recommended.order)}\n${verdictText(recommended)}`,
  ];
  return parts.filter(Boolean).join("\n\n");
}
