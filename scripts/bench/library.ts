// What the library itself costs, beside two others, with a model in the same process that answers at once.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { Awaitable } from "../../src/util/types.ts";
import { Agent, defineTool, type Hooks, loadSkills, type ModelConfig } from "../../src/index.ts";
import { fromNpm } from "./install.ts";
import { type Contender, phi, pi, vercel, type Work } from "./library-agents.ts";
import { median, medians, time } from "./measure.ts";
import { type Cell, printTable } from "./table.ts";

const piModules = (): string => fromNpm("@earendil-works/pi-agent-core", "1.11.0");

const CONTENDERS: Record<string, { modules?: () => string; load(modules: string): Awaitable<Contender> }> = {
  "phi, `subscribe`": { load: () => phi("listener") },
  "phi, `for await`": { load: () => phi("iterator") },
  "pi-agent-core 1.11.0, `subscribe`": { modules: piModules, load: (modules) => pi(modules, "listener") },
  "pi-agent-core 1.11.0, `for await`": { modules: piModules, load: (modules) => pi(modules, "iterator") },
  "ai 7.1.21, `for await`": { modules: () => fromNpm("ai", "7.1.21"), load: vercel },
};

const JOBS: Record<string, Work> = {
  "A turn of 50, coding": { turns: 50, deltas: 1, coding: true },
  "A turn of 50, bare": { turns: 50, deltas: 1 },
  "A turn of 200, bare": { turns: 200, deltas: 1 },
  "A delta of 20,000": { turns: 1, deltas: 20_000 },
  "A new agent and one turn": { turns: 1, deltas: 1 },
};
/** Long enough for every contender's code to have been through the compiler's last tier. */
const WARM_UP_MS = 3000;
const SLICE_MS = 100;
const SLICES = 40;

/** Processor time, which covers the garbage collector and is less disturbed by other programs than the clock's. */
function cpuMicroseconds(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** Microseconds a turn or delta, over as many runs as fit in the time, and at least one. */
async function microseconds(contender: Contender, work: Work, ms: number): Promise<number> {
  const [start, until] = [cpuMicroseconds(), performance.now() + ms];
  let units = 0;
  do {
    const { calls, deltas } = await contender(work);
    if (calls !== work.turns - 1 || deltas < work.deltas) throw new Error(`Saw ${calls} calls, ${deltas} deltas.`);
    units += Math.max(work.turns, work.deltas);
  } while (performance.now() < until);
  return (cpuMicroseconds() - start) / units;
}

/** A contender in a process of its own, so that none pays for another's heap. It is stopped while others work. */
function inOwnProcess(name: string, job: string, home: string): Disposable & { measure(ms: number): Promise<number> } {
  const argv = [process.execPath, "--no-env-file", import.meta.path, name, job, CONTENDERS[name]?.modules?.() ?? ""];
  let answer = Promise.withResolvers<number>();
  const child = Bun.spawn(argv, {
    ...{ cwd: home, env: { HOME: home }, stderr: "inherit" },
    ipc: (figure: number) => answer.resolve(figure),
    onExit: () => answer.resolve(NaN),
  });
  return {
    async measure(ms) {
      answer = Promise.withResolvers();
      child.kill("SIGCONT");
      child.send(ms);
      const figure = await answer.promise;
      child.kill("SIGSTOP");
      return figure;
    },
    [Symbol.dispose]: () => child.kill("SIGKILL"),
  };
}

async function compare(home: string): Promise<void> {
  const names = Object.keys(CONTENDERS);
  const cold: Cell[][] = [];
  const warm: Cell[][] = [];
  for (const job of Object.keys(JOBS)) {
    const firstRun = async (name: string): Promise<number> => {
      using contender = inOwnProcess(name, job, home);
      return await contender.measure(0);
    };
    cold.push([job, ...(await medians(names, 5, firstRun))]);

    using stack = new DisposableStack();
    const contenders = names.map((name) => stack.use(inOwnProcess(name, job, home)));
    for (const contender of contenders) await contender.measure(WARM_UP_MS);
    warm.push([job, ...(await medians(contenders, SLICES, (contender) => contender.measure(SLICE_MS)))]);
  }
  printTable(["Warm, µs", ...names], warm);
  console.log();
  printTable(["A process's first run, µs", ...names], cold);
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
  const loading = contender.load(modules);
  process.on(
    "message",
    (ms: number) => void (async () => process.send?.(await microseconds(await loading, work, ms)))(),
  );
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
