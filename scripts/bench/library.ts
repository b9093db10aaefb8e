// What a program could feel of the library: whether a long run slows down, and what many skills add to a start.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { Agent, defineTool, type Hooks, loadSkills, type ModelConfig } from "../../src/index.ts";
import { median, time } from "./measure.ts";
import { printTable } from "./table.ts";

/** Processor time, which covers the garbage collector and is less disturbed by other programs than the clock's. */
function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Milliseconds a turn over turns 100-300 and 1,800-2,000, compactions included. */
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
  const clock: Hooks = { onTurnEnd: () => void ends.push(cpuMs()) };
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

const home = mkdtempSync(join(tmpdir(), "phi-bench-"));
try {
  const runs: [number, number][] = [];
  for (let run = 0; run < 15; run++) runs.push(await longRun(home));
  for (let n = 0; n < 500; n++) {
    const text = `---\nname: s${n}\ndescription: Use when task ${n} comes up\n---\n${"Do it well.\n".repeat(300)}`;
    await Bun.write(join(home, `.agents/skills/s${n}/SKILL.md`), text);
  }
  printTable(
    ["Measure", "ms"],
    [
      ["A turn, near turn 100", median(runs.map(([early]) => early))],
      ["A turn, near turn 2,000", median(runs.map(([, late]) => late))],
      ["Loading 500 skills", await time(() => loadSkills({ cwd: home, env: { HOME: home } }))],
    ],
  );
} finally {
  rmSync(home, { recursive: true });
}
