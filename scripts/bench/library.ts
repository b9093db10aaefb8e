// What the library itself costs, beside two others, with a model in the same process that answers at once.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { Awaitable } from "../../src/core/types.ts";
import { Agent, defineTool, type Hooks, loadSkills, type ModelConfig } from "../../src/index.ts";
import { fromNpm } from "./install.ts";
import { type Contender, phi, pi, vercel, type Work } from "./library-agents.ts";
import { median, medians, time } from "./measure.ts";
import { printTable } from "./table.ts";

const CONTENDERS: Record<string, { modules?: () => string; load(modules: string): Awaitable<Contender> }> = {
  "phi, `subscribe`": { load: () => phi("listener") },
  "phi, `for await`": { load: () => phi("iterator") },
  "pi-agent-core 1.11.0, `subscribe`": { modules: () => fromNpm("@earendil-works/pi-agent-core", "1.11.0"), load: pi },
  "ai 7.1.21, `for await`": { modules: () => fromNpm("ai", "7.1.21"), load: vercel },
};

const JOBS: Record<string, Work> = {
  "µs a turn, 50 turns": { turns: 50, deltas: 1 },
  "µs a turn, 200 turns": { turns: 200, deltas: 1 },
  "µs a delta, 20,000 deltas": { turns: 1, deltas: 20_000 },
};

/** Processor time, which covers the garbage collector and is less disturbed by other programs than the clock's. */
function cpuMicroseconds(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** Repeats the work in three rounds of equal time. The first two let the code be compiled. */
async function microseconds(contender: Contender, work: Work): Promise<number> {
  let figure = NaN;
  for (let round = 0; round < 3; round++) {
    const start = cpuMicroseconds();
    let units = 0;
    for (; cpuMicroseconds() - start < 400_000; units += Math.max(work.turns, work.deltas)) {
      const { calls, deltas } = await contender(work);
      if (calls !== work.turns - 1 || deltas < work.deltas) throw new Error(`Saw ${calls} calls, ${deltas} deltas.`);
    }
    figure = (cpuMicroseconds() - start) / units;
  }
  return figure;
}

async function compare(home: string): Promise<void> {
  const names = Object.keys(CONTENDERS);
  const columns: number[][] = [];
  for (const job of Object.keys(JOBS)) {
    const inOwnProcess = (name: string): number => {
      const argv = [
        process.execPath,
        "--no-env-file",
        import.meta.path,
        name,
        job,
        CONTENDERS[name]?.modules?.() ?? "",
      ];
      const { stdout, success } = Bun.spawnSync(argv, { cwd: home, env: { HOME: home }, stderr: "inherit" });
      return success ? Number(stdout.toString()) : NaN;
    };
    columns.push(await medians(names, 3, inOwnProcess));
  }
  const rows = names.map((name, row) => [name, ...columns.map((column) => column[row] ?? NaN)]);
  printTable(["Library", ...Object.keys(JOBS)], rows);
}

/** Microseconds a turn over turns 100-300 and 1,800-2,000, compactions included. */
async function longRun(home: string): Promise<[early: number, late: number]> {
  let turn = 0;
  const model: ModelConfig = {
    ...{ api: "bench", provider: "bench", id: "bench", contextWindow: 32_000 },
    stream: async () => ({
      content: [{ type: "toolCall", id: `call_${++turn}`, name: "log", arguments: {} }],
      stopReason: "toolUse",
    }),
  };
  const log = defineTool({
    name: "log",
    description: "",
    input: z.object({}),
    run: () => `line ${turn}\n`.repeat(120),
  });
  const ends: number[] = [];
  const clock: Hooks = { onTurnEnd: () => void ends.push(cpuMicroseconds()) };
  await using agent = new Agent({
    model,
    cwd: home,
    env: {},
    tools: [log],
    hooks: [clock],
    limits: { maxTurns: 2000 },
  });
  await agent.prompt("Go").result;
  const from = (start: number): number => ((ends[start + 199] ?? NaN) - (ends[start - 1] ?? NaN)) / 200;
  return [from(100), from(1800)];
}

async function alone(home: string): Promise<void> {
  const runs: [number, number][] = [];
  for (let run = 0; run < 15; run++) runs.push(await longRun(home));
  const skills = (): Promise<number> => time(() => loadSkills({ cwd: home, env: { HOME: home } }));
  const bundled = await skills();
  for (let n = 0; n < 500; n++) {
    const text = `---\nname: s${n}\ndescription: Use when: task ${n} comes up\n---\n${"Do it well.\n".repeat(300)}`;
    await Bun.write(join(home, `.agents/skills/s${n}/SKILL.md`), text);
  }
  printTable(
    ["phi", "Figure"],
    [
      ["µs a turn from turn 100, in a 32K window", median(runs.map(([early]) => early))],
      ["µs a turn up to turn 2,000", median(runs.map(([, late]) => late))],
      ["ms to load the bundled skills, from source", bundled],
      ["ms to load 500 more", await skills()],
    ],
  );
}

const [name = "", job = "", modules = ""] = process.argv.slice(2);
const [contender, work] = [CONTENDERS[name], JOBS[job]];
if (contender && work) {
  console.log(await microseconds(await contender.load(modules), work));
} else {
  const home = mkdtempSync(join(tmpdir(), "phi-bench-"));
  try {
    await compare(home);
    console.log();
    await alone(home);
  } finally {
    rmSync(home, { recursive: true });
  }
}
