import { fingerprint } from "../task.ts";

/** Longer orders gain little, and their number grows as a power. */
const MAX_ORDER = 3;
/** The normal quantile of a 95% interval. */
const Z = 1.96;
/** Sums of the same fractions differ by this much. */
const NOISE = 1e-9;

/** One model on one task, as the mean of its runs. */
export interface Outcome {
  /** From 0 to 1. */
  solved: number;
  cost: number | null;
  durationMs: number;
}

export interface TaskOutcomes {
  id: string;
  /** In the order of the models. */
  outcomes: readonly Outcome[];
}

/** How one model does, or several that each take over where the one before failed. Cost and time are for one task. */
export interface Score {
  models: string[];
  solveRate: number;
  /** Wilson's 95% interval. It counts tasks and not runs, as repeats of one task are not independent. */
  interval: [low: number, high: number];
  /** USD; null if a run's is unknown. */
  cost: number | null;
  durationMs: number;
}

export interface Recommendation {
  /** How many tasks it was chosen on, and how many others it was then judged on. */
  chosenOn: number;
  judgedOn: number;
  /** On the other tasks. */
  order: Score;
  /** The model that alone solved the most of the first tasks, also on the other tasks. */
  bestModel: Score;
}

export interface Comparison {
  /** Those on which every model has a run that was judged. */
  tasks: number;
  models: Score[];
  /** The orders that no other beats in both solve rate and cost, the cheapest first. */
  orders: Score[];
  recommended?: Recommendation;
}

export function wilsonInterval(rate: number, count: number): [low: number, high: number] {
  const spread = Z ** 2 / count;
  const [centre, margin] = [rate + spread / 2, Z * Math.sqrt((rate * (1 - rate) + spread / 4) / count)];
  return [Math.max((centre - margin) / (1 + spread), 0), Math.min((centre + margin) / (1 + spread), 1)];
}

/** `order` holds indexes into `names`. Each model's cost and time count for the share of runs that get as far as it. */
function scoreOf(order: readonly number[], names: readonly string[], tasks: readonly TaskOutcomes[]): Score {
  let [solved, cost, durationMs] = [0, 0, 0];
  for (const { outcomes } of tasks) {
    let unsolved = 1;
    for (const model of order) {
      const outcome = outcomes[model]!;
      cost += unsolved * (outcome.cost ?? NaN);
      durationMs += unsolved * outcome.durationMs;
      unsolved *= 1 - outcome.solved;
    }
    solved += 1 - unsolved;
  }
  const solveRate = solved / tasks.length;
  return {
    models: order.map((model) => names[model]!),
    solveRate,
    interval: wilsonInterval(solveRate, tasks.length),
    cost: Number.isNaN(cost) ? null : cost / tasks.length,
    durationMs: Math.round(durationMs / tasks.length),
  };
}

function ordersOf(models: readonly number[], length: number): number[][] {
  if (length === 0) return [];
  return models.flatMap((first) => {
    const rests = ordersOf(
      models.filter((other) => other !== first),
      length - 1,
    );
    return [[], ...rests].map((rest) => [first, ...rest]);
  });
}

/** The Pareto frontier. Of orders that do equally well, it keeps the shortest. */
function frontierOf(scores: readonly Score[]): Score[] {
  const cheapestFirst = scores.toSorted(
    (a, b) => Number(a.cost) - Number(b.cost) || b.solveRate - a.solveRate || a.models.length - b.models.length,
  );
  const frontier: Score[] = [];
  for (const score of cheapestFirst) {
    if (score.solveRate > (frontier.at(-1)?.solveRate ?? -1) + NOISE) frontier.push(score);
  }
  return frontier;
}

/**
 * The best of hundreds of orders is partly the luckiest. So the choice is the cheapest order within one standard error
 * of the best, and no worse than any model alone; and it is made on half of the tasks and judged on the other half.
 */
function recommend(
  orders: readonly number[][],
  names: readonly string[],
  tasks: readonly TaskOutcomes[],
): Recommendation {
  // Ids that are near each other often name alike tasks, so the halves go by their hashes.
  const hashed = tasks.map((task) => ({ ...task, id: fingerprint(task.id) })).sort((a, b) => (a.id < b.id ? -1 : 1));
  const half = Math.ceil(tasks.length / 2);
  const [training, heldOut] = [hashed.slice(0, half), hashed.slice(half)];

  const scores = orders.map((order) => scoreOf(order, names, training));
  const bestModel = frontierOf(scores.filter(({ models }) => models.length === 1)).at(-1)!;
  const frontier = frontierOf(scores);
  const best = frontier.at(-1)!.solveRate;
  const enough = Math.max(best - Math.sqrt((best * (1 - best)) / half), bestModel.solveRate);
  const chosen = frontier.find(({ solveRate }) => solveRate > enough - NOISE)!;
  const judge = ({ models }: Score): Score =>
    scoreOf(
      models.map((name) => names.indexOf(name)),
      names,
      heldOut,
    );
  return { chosenOn: training.length, judgedOn: heldOut.length, order: judge(chosen), bestModel: judge(bestModel) };
}

/** `tasks` is not empty. Orders are made of the models whose cost is known. */
export function compareModels(names: readonly string[], tasks: readonly TaskOutcomes[]): Comparison {
  const models = names.map((_, index) => scoreOf([index], names, tasks));
  const priced = models.flatMap(({ cost }, index) => (cost === null ? [] : index));
  const orders = priced.length > 1 ? ordersOf(priced, MAX_ORDER) : [];
  return {
    tasks: tasks.length,
    models,
    orders: frontierOf(orders.map((order) => scoreOf(order, names, tasks))),
    recommended: orders.length > 0 && tasks.length > 1 ? recommend(orders, names, tasks) : undefined,
  };
}
