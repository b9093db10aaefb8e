import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import * as fc from "fast-check";
import { compareModels, wilsonInterval } from "../../../src/fronts/batch/compare/orders.ts";
import { comparisonPage } from "../../../src/fronts/batch/compare/page.ts";
import { numbered, promptOf, results, taskLines } from "../../support/batch.ts";
import { fail, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const outcome = (solved, cost) => ({ solved, cost, durationMs: 1 });

test.each([
  [81, 263, [0.2553, 0.3662]],
  [0, 20, [0, 0.1611]],
  [1, 29, [0.0061, 0.1718]],
])("the interval of %d in %d is Wilson's", (solved, count, bounds) => {
  expect(wilsonInterval(solved / count, count)).toEqual(bounds.map((bound) => expect.closeTo(bound, 4)));
});

test("an order's figures are those of trying its models in turn, and no model alone beats the best orders", () => {
  const row = fc.array(fc.tuple(fc.integer({ min: 0, max: 1 }), fc.nat(9)), { minLength: 4, maxLength: 4 });
  const property = fc.property(fc.array(row, { minLength: 1, maxLength: 12 }), (rows) => {
    const tasks = rows.map((cells, index) => ({ id: `t${index}`, outcomes: cells.map((cell) => outcome(...cell)) }));
    const { models, orders } = compareModels(["0", "1", "2", "3"], tasks);
    for (const order of orders) {
      let [solved, cost] = [0, 0];
      for (const cells of rows) {
        solved += Number(order.models.some((model) => ((cost += cells[model][1]), cells[model][0])));
      }
      expect([order.solveRate, order.cost]).toEqual([solved / rows.length, cost / rows.length]);
    }
    for (const { solveRate, cost } of models) {
      expect(orders.some((order) => order.solveRate >= solveRate && order.cost <= cost)).toBe(true);
    }
  });
  return fc.assert(property, { seed: 1 });
});

test("among models that are all alike, the recommended order is not credited with its luck", async () => {
  const coins = await fc.sample(fc.noBias(fc.boolean()), { seed: 2, numRuns: 100 * 20 * 6 });
  const names = [..."abcdef"];
  const rates = Array.from({ length: 100 }, () => {
    const tasks = numbered(20).map(({ id }) => ({ id, outcomes: names.map(() => outcome(Number(coins.pop()), 1)) }));
    const { orders, recommended } = compareModels(names, tasks);
    const chance = ({ models }) => 1 - 0.5 ** models.length;
    return [orders.at(-1), recommended.order].map((score) => score.solveRate - chance(score));
  });
  const [best, heldOut] = [0, 1].map((column) => rates.reduce((sum, row) => sum + row[column], 0) / rates.length);
  expect(best).toBeGreaterThan(0.08);
  expect(Math.abs(heldOut)).toBeLessThan(0.03);
});

const TABLE = `${process.env.PHI_TEST_DATA}/data/swebench-outcomes.csv`;

test.skipIf(!existsSync(TABLE))("on published outcomes, the order holds on other tasks (needs PHI_TEST_DATA)", () => {
  const rows = parse(readFileSync(TABLE), { columns: true });
  const byModel = Map.groupBy(rows, ({ model }) => model);
  const costOf = ({ model, cost_usd }) => {
    const known = cost_usd ? [{ cost_usd }] : byModel.get(model).filter((row) => row.cost_usd);
    return known.map((row) => Number(row.cost_usd)).reduce((sum, cost) => sum + cost) / known.length;
  };
  const tasks = [...Map.groupBy(rows, ({ instance }) => instance)].map(([id, own]) => ({
    id,
    outcomes: own.map((row) => outcome(Number(row.resolved), costOf(row))),
  }));
  const { orders, recommended } = compareModels([...byModel.keys()], tasks);
  expect(orders.find(({ models }) => models.join() === "DeepSeek-V4-Pro,MiniMax-M3,claude-opus-4-8")).toMatchObject({
    solveRate: 0.902,
    cost: expect.closeTo(0.296, 3),
  });
  expect(recommended.order.solveRate).toBeGreaterThanOrEqual(recommended.bestModel.solveRate);
  expect(recommended.order.cost).toBeLessThan(recommended.bestModel.cost / 2);
});

test("a model with no price is in no order, and names stay text in the page", () => {
  const tasks = numbered(4).map(({ id }) => ({ id, outcomes: [outcome(1, null), outcome(0, 0), outcome(1, 2)] }));
  const comparison = compareModels(["unpriced", "<script>", "c"], tasks);
  expect(comparison.orders.flatMap(({ models }) => models)).not.toContain("unpriced");
  expect(comparisonPage(comparison)).not.toMatch(/<script|NaN|Infinity/);
});

test("--compare runs each task with each model, resumes with more, and leaves outages out", async () => {
  // The small model solves the last six of eight tasks for a cent, and the large one all of them for a dollar.
  let down = true;
  await using server = modelServer((request) => {
    const [number, large] = [Number(promptOf(request).slice(1)), request.body.model === "large"];
    if (down && large && number === 7) return fail(503);
    return say(large || number >= 2 ? "Done." : "", {
      usage: { input: 0, output: large ? 1000 : 10 },
      stop: large || number >= 2 ? undefined : "length",
    });
  });
  using box = project({ "tasks.jsonl": taskLines(numbered(8)) });
  box.home.write(".phi/config.yaml", `providers: {own: {baseUrl: "${server.url}/v1", cost: {input: 0, output: 1000}}}`);
  const batch = (...flags) =>
    box.phi([
      "batch",
      "tasks.jsonl",
      "-o",
      "out",
      "--tools",
      "none",
      "--retries",
      "0",
      "--compare",
      "own/small,own/large",
      ...flags,
    ]);

  const first = await batch("--json");
  expect(first.exitCode).toBe(1);
  expect(first.stderr).toContain("leaves out 1 task");
  expect(JSON.parse(first.stdout).comparison.tasks).toBe(7);

  down = false;
  const { exitCode, stdout } = await batch("--repeat", "2", "--retry-failed");
  expect(exitCode).toBe(0);
  expect(results(box)).toHaveLength(32);
  expect(results(box).find(({ id }) => id === "t3@own/large#2")).toMatchObject({
    model: "own/large",
    meta: { task: "t3", repeat: 2 },
  });
  expect(stdout).toMatch(/^own\/small +75\.0% +40\.9% to 92\.9% +\$0\.01\d+ /m);
  expect(stdout).toMatch(/^own\/small → own\/large +100\.0% .* \$0\.26\d+ /m);
  expect(stdout).toMatch(/Recommended: --model own\/small --escalate own\/large\nChosen on 4 tasks\. On the other 4,/);
  expect(box.read("out/comparison.html")).toContain("2 models on 8 tasks");
});

test.each([
  [["--compare", "a/b,a/b"], {}, "twice"],
  [["--compare", "nobody/a,nobody/b"], {}, "Unknown backend"],
  [["--compare", "anthropic/a", "--fallback", "anthropic/b"], {}, "cannot go with --fallback"],
  [["--compare", "anthropic/a"], { model: "anthropic/b" }, "models of its own"],
])("%j is refused before anything runs", async (flags, fields, cause) => {
  await using server = modelServer([]);
  using box = project({ "tasks.jsonl": taskLines(numbered(1, fields)) }, server.env());
  const { exitCode, stderr } = await box.phi(["batch", "tasks.jsonl", "-o", "out", "--tools", "none", ...flags]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(cause) });
});
