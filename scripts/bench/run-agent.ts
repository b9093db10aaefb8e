import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Agent } from "./agents.ts";
import { BENCH_DIR } from "./install.ts";
import { time } from "./measure.ts";
import { type BenchModel, LAST_WORD, type Plan, type Report } from "./model.ts";

const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";
const TIMEOUT_MS = 300_000;

/** An empty home and working folder, which go when it is disposed of. */
export interface Stage extends Disposable {
  dir: string;
  cwd: string;
  /** The agent's whole environment. */
  env: Record<string, string>;
}

export async function stage(agent: Agent, url: string): Promise<Stage> {
  mkdirSync(BENCH_DIR, { recursive: true });
  const dir = mkdtempSync(join(BENCH_DIR, "run-"));
  const [home, cwd, temp] = [join(dir, "home"), join(dir, "work"), join(dir, "tmp")];
  for (const folder of [home, cwd, temp]) mkdirSync(folder, { recursive: true });
  for (const [path, text] of Object.entries(agent.files?.(url) ?? {})) await Bun.write(join(home, path), text);
  return {
    dir,
    cwd,
    env: { PATH: SYSTEM_PATH, HOME: home, TMPDIR: temp, ...agent.env(url) },
    [Symbol.dispose]: () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }),
  };
}

export interface RunOptions {
  model: BenchModel;
  plan?: Plan;
  /**
   * Runs the agent under GNU time. A child's own figure will not do: on Linux it starts from the size of the process
   * that spawned it, and this one is larger than some agents.
   */
  measureMemory?: boolean;
}

export interface RunFigures extends Report {
  ms: number;
  /** Of the largest single process. NaN unless it was asked for. */
  peakBytes: number;
}

/** Runs an agent once, from start to exit. Throws unless it did all that the plan asks. */
export async function runAgent(agent: Agent, { model, plan = {}, measureMemory }: RunOptions): Promise<RunFigures> {
  using staged = await stage(agent, model.url);
  const { dir, cwd, env } = staged;
  const [stdout, stderr, peak] = [join(dir, "stdout"), join(dir, "stderr"), join(dir, "peak")];
  const argv = measureMemory ? ["time", "--format=%M", `--output=${peak}`, ...agent.argv] : agent.argv;
  await model.follow(plan);

  let exitCode = 0;
  const stdio = { stdin: "ignore", stdout: Bun.file(stdout), stderr: Bun.file(stderr) } as const;
  const ms = await time(async () => {
    exitCode = await Bun.spawn(argv, { cwd, env, ...stdio, timeout: TIMEOUT_MS, killSignal: "SIGKILL" }).exited;
  });

  const report = await model.report();
  const [output, errors] = await Promise.all([Bun.file(stdout).text(), Bun.file(stderr).text()]);
  const expected = (plan.commands?.length ?? 0) + 1;
  const problem =
    (exitCode !== 0 && `exited with ${exitCode}`) ||
    (report.requests !== expected && `made ${report.requests} requests, not ${expected}`) ||
    (!report.sawLastOutput && "did not send back the last command's output") ||
    (!output.includes(LAST_WORD) && "did not print the answer");
  if (problem) throw new Error(`${agent.name} ${problem}.\n${errors.slice(-1000)}${output.slice(-1000)}`);
  return { ...report, ms, peakBytes: measureMemory ? Number(await Bun.file(peak).text()) * 1024 : NaN };
}
