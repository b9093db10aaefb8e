// Replays a table of published outcomes through a real phi batch, with models that succeed, fail and charge as it says.
import { cpSync } from "node:fs";
import { parseArgs } from "node:util";
import { parse } from "csv-parse/sync";
import type { Comparison } from "../../src/fronts/batch/compare/orders.ts";
import { comparisonText, percent } from "../../src/fronts/batch/compare/text.ts";
import type { Summary } from "../../src/fronts/batch/summary.ts";
import { formatCost } from "../../src/util/text.ts";
import { call, type ModelRequest, modelServer, say } from "../../test/support/model-server/index.ts";
import { project } from "../../test/support/phi.ts";
import { printTable } from "./table.ts";

const USAGE = `Usage: bun scripts/bench/escalation.ts TABLE [--order A,B]... [--compare A,B,C] [--page FILE]

TABLE is a CSV with the columns model, instance, resolved (0 or 1) and cost_usd. Each --order is run with --escalate.
With neither --order nor --compare, all the table's models are compared. --page keeps the plot. Needs a built dist/phi.`;

/** The table's costs have four decimals, so each is a whole number of tokens. */
const USD_A_TOKEN = 0.0001;

interface Row {
  model: string;
  instance: string;
  resolved: string;
  cost_usd: string;
}

const { values: options, positionals } = parseArgs({
  options: {
    order: { type: "string", multiple: true, default: [] },
    compare: { type: "string" },
    page: { type: "string" },
  },
  allowPositionals: true,
});
if (positionals.length !== 1) {
  console.error(USAGE);
  process.exit(2);
}

const rows = parse<Row>(await Bun.file(positionals[0]!).text(), { columns: true, bom: true, skip_empty_lines: true });
const outcomes = new Map(rows.map((row) => [`${row.model} ${row.instance}`, row]));
const instances = [...new Set(rows.map(({ instance }) => instance))];
const meanCosts = new Map(
  Array.from(
    Map.groupBy(rows, ({ model }) => model),
    ([model, own]) => {
      const known = own.flatMap(({ cost_usd }) => (cost_usd ? Number(cost_usd) : []));
      return [model, known.reduce((sum, cost) => sum + cost, 0) / known.length];
    },
  ),
);

/** Writes a right or a wrong fix, and then charges for the whole task. An unknown cost counts as the model's mean. */
function play({ body, messages, lastResult }: ModelRequest): ReturnType<typeof say> {
  const { model } = body as { model: string };
  const row = outcomes.get(`${model} ${/Solve (\S+)/.exec(messages[0]?.text ?? "")?.[1]}`);
  if (!row) throw new Error(`The table has no such row for ${model}.`);
  const content = row.resolved === "1" ? "right\n" : "wrong\n";
  if (lastResult === undefined) return call("write", { path: "fix.txt", content }, { usage: { input: 0, output: 0 } });
  const output = Math.round(Number(row.cost_usd || meanCosts.get(model)) / USD_A_TOKEN);
  return say("Done.", { usage: { input: 0, output } });
}

await using server = modelServer(play);
using box = project({ "README.md": "A stand-in for each task's project.\n" });
box.commit();
const provider = { baseUrl: `${server.url}/v1`, cost: { input: 0, output: USD_A_TOKEN * 1e6 } };
box.home.write(".phi/config.yaml", JSON.stringify({ providers: { table: provider } }));
box.home.write("tasks.jsonl", instances.map((id) => `${JSON.stringify({ id, prompt: `Solve ${id}` })}\n`).join(""));

async function batch(out: string, flags: string[]): Promise<Summary & { comparison?: Comparison & { page: string } }> {
  const check = ["--verify", "grep -qx right fix.txt", "--verify-attempts", "1"];
  const files = [box.home.path("tasks.jsonl"), "--out", box.home.path(out)];
  const { stdout, stderr } = await box.phi(["batch", ...files, ...check, "--no-session", "--json", ...flags]);
  const summary = JSON.parse(stdout || "{}") as Summary;
  // Anything but a pass or a failed check would be phi's doing, and not the table's.
  if (summary.notRun !== 0 || summary.endings.some(({ exitCode }) => exitCode !== 0 && exitCode !== 4)) {
    throw new Error(stderr);
  }
  return summary;
}

const modelsIn = (names: string): string[] => names.split(",").map((name) => `table/${name}`);
const figures = [];
for (const [index, order] of options.order.entries()) {
  const flags = modelsIn(order).flatMap((model, place) => [place === 0 ? "--model" : "--escalate", model]);
  const { done, tasks, cost } = await batch(`order-${index}`, flags);
  figures.push([order.replaceAll(",", ", "), percent(done / tasks), formatCost(Number(cost) / tasks)]);
}
if (figures.length > 0) printTable(["Models in order", "Solved", "Cost a task"], figures);

const compared = options.compare ?? (options.order.length === 0 ? [...meanCosts.keys()].join(",") : undefined);
const { comparison } = compared ? await batch("compared", ["--compare", modelsIn(compared).join(",")]) : {};
if (comparison) console.log(`\n${comparisonText(comparison)}`);
if (comparison && options.page) cpSync(comparison.page, options.page);
