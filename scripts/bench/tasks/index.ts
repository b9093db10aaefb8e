import { appendFileSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import pLimit from "p-limit";
import { smallText } from "../../../src/util/paths.ts";
import { plural } from "../../../src/util/text.ts";
import type { Agent } from "../agents.ts";
import { BENCH_DIR } from "../install.ts";
import { isolateNetwork } from "../isolate.ts";
import { serverProgram, weights } from "../llama/install.ts";
import { startLlama } from "../llama/server.ts";
import { type Cell, printTable } from "../table.ts";
import { attempt, contestants, type Outcome } from "./attempt.ts";
import { TASKS } from "./tasks.ts";

const USAGE = `Gives phi and pi the same small jobs, with a real model (SmolLM3-3B, under llama.cpp).

Usage: bun run bench tasks [options]

  --out DIR      Where results and events are kept (default: tasks in PHI_BENCH_DIR). A second run goes on from them
  --binary PATH  The phi to measure (default: dist/phi)
  --table        Only print the results so far

It needs bubblewrap and 16 GB of memory. The first run builds llama.cpp, which needs CMake and a C++ compiler, and downloads 6 GB. The jobs take half an hour on two cores.`;

/** Decoding is bound by reading the weights, which replies that are decoded together share. */
const ATTEMPTS_AT_ONCE = 12;

type Result = Outcome & { agent: string; task: string };

function describe(result: Result | undefined): string {
  if (!result) return "not run";
  const ending = result.exitCode === null ? "stopped" : `exit ${result.exitCode}`;
  return `${result.solved ? "solved" : "unsolved"}, ${plural(result.turns, "turn")}, ${ending}`;
}

function printResults(results: readonly Result[], agents: Record<string, Agent>): void {
  const ids = Object.keys(agents);
  const names = Object.values(agents).map(({ name }) => name);
  const find = (agent: string, task: string): Result | undefined =>
    results.find((result) => result.agent === agent && result.task === task);
  printTable(
    ["Task", ...names],
    Object.keys(TASKS).map((task) => [task, ...ids.map((id) => describe(find(id, task)))]),
  );

  const finished = Object.keys(TASKS).filter((task) => ids.every((id) => find(id, task)));
  const total = (title: string, figure: (result: Result) => number | boolean): Cell[] => [
    title,
    ...ids.map((id) => finished.reduce((sum, task) => sum + Number(figure(find(id, task)!)), 0)),
  ];
  console.log();
  printTable(
    [`Of ${finished.length} tasks`, ...names],
    [
      total("Solved", ({ solved }) => solved),
      total("Exit 0, but unsolved", ({ solved, exitCode }) => !solved && exitCode === 0),
      total("Solved, but no exit 0", ({ solved, exitCode }) => solved && exitCode !== 0),
      total("Turns", ({ turns }) => turns),
      total("Input tokens", ({ inputTokens }) => inputTokens),
      total("Output tokens", ({ outputTokens }) => outputTokens),
    ],
  );
}

export async function benchTasks(args: string[]): Promise<void> {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  const { values } = parseArgs({ args, options: { out: text, binary: text, table: flag, help: flag } });
  if (values.help) return console.log(USAGE);
  const out = resolve(values.out ?? join(BENCH_DIR, "tasks"));
  const file = join(out, "results.jsonl");
  const results = Bun.JSONL.parse(smallText(file) ?? "") as Result[];
  const agents = contestants(values.binary);
  if (values.table) return printResults(results, agents);

  serverProgram();
  weights();
  isolateNetwork();
  mkdirSync(out, { recursive: true });
  await using llama = await startLlama(ATTEMPTS_AT_ONCE);
  const pending = Object.keys(agents)
    .flatMap((agent) => Object.keys(TASKS).map((task) => ({ agent, task })))
    .filter(({ agent, task }) => !results.some((result) => result.agent === agent && result.task === task));
  await pLimit(ATTEMPTS_AT_ONCE).map(pending, async ({ agent, task }) => {
    const log = join(out, `${task}.${agent}.jsonl`);
    const result = { agent, task, ...(await attempt(agents[agent]!, TASKS[task]!, { url: llama.url, log })) };
    results.push(result);
    appendFileSync(file, `${JSON.stringify(result)}\n`);
    console.error(`${task}, ${agent}: ${describe(result)}`);
  });
  printResults(results, agents);
}
