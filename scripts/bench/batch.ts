// Many tasks: phi batch beside a peer under xargs, and one queue's rate. Needs Linux, redis-server and a built dist/phi.
import { readFileSync } from "node:fs";
import { freemem } from "node:os";
import { join } from "node:path";
import { redisServer } from "../../test/support/batch-redis.ts";
import { PEERS, phi } from "./agents.ts";
import { isolateNetwork } from "./isolate.ts";
import { proportionalMb, time } from "./measure.ts";
import { LAST_WORD, startModel } from "./model.ts";
import { type Stage, stage } from "./run-agent.ts";
import { type Cell, printTable } from "./table.ts";

const TASKS = 1000;
const JOBS = 200;
const MODEL_MS = 1000;
const MEMORY_TARGET_MB = 300;
const QUEUED_TASKS = 5000;
const MIN_PEER_TASKS = 24;
const SAMPLE_MS = 250;

// The quickest and smallest of the peers for one reply.
const peer = PEERS.crush();
isolateNetwork();

const ours = phi();
const [binary = ""] = ours.argv;
await using model = await startModel();

/** The same model, but slow. Each protocol's one answer is fetched once. */
const answers = new Map<string, Promise<Blob>>();
using slowModel = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    const [body] = await Promise.all([request.bytes(), Bun.sleep(MODEL_MS)]);
    const ask = async (path: string): Promise<Blob> => (await fetch(model.url + path, { method: "POST", body })).blob();
    return new Response(await answers.getOrInsertComputed(new URL(request.url).pathname, ask));
  },
});

interface Figures {
  seconds: number;
  peakMb: number;
  cpuMs: number;
  stdout: string;
}

async function measure(argv: string[], { cwd, env }: Stage, input: string): Promise<Figures> {
  const child = Bun.spawn(argv, { cwd, env, stdin: new Blob([input]), stderr: "pipe" });
  let peakMb = 0;
  using _sampler = setInterval(() => (peakMb = Math.max(peakMb, proportionalMb(child.pid))), SAMPLE_MS);
  const output = Promise.all([child.stdout.text(), child.stderr.text()]);
  const seconds = (await time(() => child.exited)) / 1000;
  const [stdout, stderr] = await output;
  if (child.exitCode !== 0) throw new Error(`${argv[0]} exited with ${child.exitCode}.\n${stderr.slice(-1000)}`);
  return { seconds, peakMb, cpuMs: Number(child.resourceUsage()?.cpuTime.total) / 1000, stdout };
}

function lines(count: number, line: (index: number) => string): string {
  return Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");
}

async function batch(staged: Stage, tasks: number, flags: string[]): Promise<Figures> {
  const figures = await measure(
    [binary, "batch", "-", "--out", "out", ...flags],
    staged,
    lines(tasks, (id) => JSON.stringify({ id, prompt: "Do the task." })),
  );
  expectAnswers(readFileSync(join(staged.cwd, "out/results.jsonl"), "utf8"), tasks);
  return figures;
}

function expectAnswers(output: string, tasks: number): void {
  const found = output.split(LAST_WORD).length - 1;
  if (found !== tasks) throw new Error(`${found} of ${tasks} tasks were answered.`);
}

const rows: Cell[][] = [];
function addRow(name: string, { tasks, jobs }: { tasks: number; jobs: number }, { seconds, peakMb }: Figures): void {
  const idealSeconds = ((tasks / jobs) * MODEL_MS) / 1000;
  rows.push([name, jobs, tasks, tasks / seconds, seconds / idealSeconds, peakMb]);
}

/** Each process has a folder of its own, as the peer keeps a database in it. */
async function underXargs(jobs: number): Promise<Figures> {
  using staged = await stage(peer, slowModel.url.origin);
  const tasks = jobs * Math.ceil(MIN_PEER_TASKS / jobs);
  const each = ["sh", "-c", 'mkdir "$0" && cd "$0" && exec "$@" </dev/null', "{}", ...peer.argv];
  const figures = await measure(["xargs", "-P", `${jobs}`, "-I{}", ...each], staged, lines(tasks, String));
  expectAnswers(figures.stdout, tasks);
  addRow(`${peer.name}, xargs -P`, { tasks, jobs }, figures);
  return figures;
}

{
  using staged = await stage(ours, slowModel.url.origin);
  const figures = await batch(staged, TASKS, ["--jobs", `${JOBS}`, "--mode", "read-only"]);
  addRow("phi batch", { tasks: TASKS, jobs: JOBS }, figures);
}
const PROBE_JOBS = 8;
const peerMb = (await underXargs(PROBE_JOBS)).peakMb / PROBE_JOBS;
await underXargs(Math.max(Math.floor(MEMORY_TARGET_MB / peerMb), 1));
await underXargs(Math.min(Math.floor(freemem() / 1024 ** 2 / 2 / peerMb), JOBS));
printTable(
  ["One reply that takes 1 s", "At once", "Tasks", "Tasks a second", "× ideal time", "Total memory, MB"],
  rows,
);

await using redis = await redisServer();
async function redisCpuMs(): Promise<number> {
  const times = String(await redis.send("INFO", "cpu")).matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm);
  return [...times].reduce((sum, [, seconds]) => sum + Number(seconds) * 1000, 0);
}

using machine = await stage(ours, model.url);
using submitter = await stage(ours, model.url);
const workerArgv = [binary, "worker", "--queue", redis.url, "--jobs", "50", "--mode", "read-only", "--quiet"];
await using worker = Bun.spawn(workerArgv, { cwd: machine.cwd, env: machine.env });
const before = await redisCpuMs();
const queued = await batch(submitter, QUEUED_TASKS, ["--queue", redis.url]);
const redisMs = (await redisCpuMs()) - before;
worker.kill();
await worker.exited;
console.log();
printTable(
  ["One queue, one worker, a model that answers at once", "Figure"],
  [
    ["Tasks a second", QUEUED_TASKS / queued.seconds],
    ["CPU for a task in Redis, ms", redisMs / QUEUED_TASKS],
    ["CPU for a task in the submitter, ms", queued.cpuMs / QUEUED_TASKS],
    ["CPU for a task in the worker, ms", Number(worker.resourceUsage()?.cpuTime.total) / 1000 / QUEUED_TASKS],
  ],
);
