import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { Agent } from "../../src/agent/agent.ts";
import type { Hooks } from "../../src/core/hooks.ts";
import { defineTool } from "../../src/core/tool.ts";
import type { Env } from "../../src/util/types.ts";
import { metrics } from "../../src/features/metrics/recorder.ts";
import { MetricsStore } from "../../src/features/metrics/store.ts";
import { FileSessionStore, LOG_NAME, sessionsFolder } from "../../src/session/file-store.ts";
import { openSession } from "../../src/session/session.ts";
import { call, say, scripted } from "../../src/testing.ts";
import { phi } from "./agents.ts";
import { median, medians, time } from "./measure.ts";
import { startModel } from "./model.ts";
import { stage } from "./run-agent.ts";
import { formatFigure, printTable } from "./table.ts";

const SESSIONS = 10_000;
const TURNS = 2000;
const SAMPLE = 200;

const bash = defineTool({
  name: "bash",
  description: "Stands in for the shell.",
  input: z.object({ command: z.string() }),
  run: ({ command }) => `${command.length}\n[Exit code 0]`,
});

/** Stores a session as a run would, and gives the time and bytes of each turn's writes. */
async function storeSession(env: Env, id: string, turns: number): Promise<{ ms: number; bytes: number }[]> {
  const store = new FileSessionStore(sessionsFolder(env));
  await using session = await openSession(store, { id });
  const figures = metrics({ env, session });
  const writes: { ms: number; bytes: number }[] = [];
  let [ms, size] = [0, 0];
  const timed: Hooks = {
    ...figures,
    ...session.hooks,
    onStop: async (summary, run) =>
      void (await session.hooks.onStop?.(summary, run), await figures.onStop?.(summary, run)),
    async onStored(message, run) {
      ms += await time(async () => [
        await session.hooks.onStored?.(message, run),
        await figures.onStored?.(message, run),
      ]);
    },
    async onTurnEnd(turn, run) {
      ms += await time(() => figures.onTurnEnd?.(turn, run));
      const now = statSync(join(store.folder(id), LOG_NAME)).size;
      writes.push({ ms, bytes: now - size });
      [ms, size] = [0, now];
    },
  };
  const steps = Array.from({ length: turns - 1 }, (_, n) => call("bash", { command: `expr 7000 + ${n}` }));
  const model = scripted(...steps, say("Done"));
  await using agent = new Agent({
    model,
    env,
    tools: [bash],
    sessionId: id,
    hooks: [timed],
    limits: { maxTurns: turns },
  });
  await agent.prompt("Count").result;
  return writes;
}

/** Copies of one short session under other ids. */
async function storeMany(env: Env): Promise<void> {
  await storeSession(env, "short", 5);
  const [sessions, figures] = [new FileSessionStore(sessionsFolder(env)), new MetricsStore(env)];
  const [{ records }, record] = [await sessions.load("short"), await figures.load("short")];
  if (!record) throw new Error("The session has no metrics.");
  for (let n = 1; n < SESSIONS; n++) {
    await sessions.append(`s${n}`, records);
    figures.begin(`s${n}`);
    figures.save({ ...record, session_id: `s${n}` });
  }
}

const agent = phi();
await using model = await startModel();
using staged = await stage(agent, model.url);
const { cwd, env } = staged;

async function timePhi(args: string[]): Promise<number> {
  await model.follow({});
  return time(async () => {
    const child = Bun.spawn([agent.argv[0] ?? "", ...args], { cwd, env, stdout: "ignore", stderr: "pipe" });
    if ((await child.exited) !== 0) throw new Error(`phi ${args.join(" ")}: ${await child.stderr.text()}`);
  });
}

const writes = await storeSession(env, "long", TURNS);
const run = ["run", "--json", "Go on"];
const [unstored = NaN, fresh = NaN] = await medians([[...run, "--no-session"], run], 41, timePhi);
const [resumed = NaN] = await medians([[...run, "--session", "long"]], 9, timePhi);
await storeMany(env);
const listings = [["--version"], ["metrics", "list"], ["sessions", "list"], ["metrics", "summary"]];
const [version = NaN, listed = NaN, sessionsListed = NaN, summed = NaN] = await medians(listings, 15, timePhi);

const perTurn = (sample: typeof writes): string =>
  `${median(sample.map(({ bytes }) => bytes))} bytes, ${formatFigure(median(sample.map(({ ms }) => ms)))} ms`;
const [many, long] = [formatFigure(SESSIONS), formatFigure(TURNS)];
printTable(
  ["Measure", "Figure", "Target"],
  [
    ["A new session and its metrics add, ms", fresh - unstored, ""],
    [`Resuming ${long} turns adds, ms`, resumed - fresh, "< 100"],
    [`Writes of a turn, first ${SAMPLE} of ${long}`, perTurn(writes.slice(0, SAMPLE)), ""],
    [`Writes of a turn, last ${SAMPLE} of ${long}`, perTurn(writes.slice(-SAMPLE)), "No growth"],
    ["`phi --version`, ms", version, ""],
    [`\`phi metrics list\` over ${many} sessions, ms`, listed, ""],
    ["The same, as a multiple of `phi --version`", listed / version, "≤ 3"],
    [`\`phi sessions list\` over ${many} sessions, ms`, sessionsListed, ""],
    [`\`phi metrics summary\` over ${many} sessions, ms`, summed, ""],
  ],
);
