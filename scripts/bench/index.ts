import { parseArgs } from "node:util";
import { $ } from "bun";
import { messageOf } from "../../src/util/errors.ts";
import { type Agent, choose, PEERS, phi } from "./agents.ts";
import { isolateNetwork } from "./isolate.ts";
import { type Job, JOBS, type Target } from "./jobs.ts";
import { medians, runsFrom } from "./measure.ts";
import { type BenchModel, startModel } from "./model.ts";
import { runAgent } from "./run-agent.ts";
import { type Cell, formatFigure, printTable } from "./table.ts";
import { benchTasks } from "./tasks/index.ts";

const USAGE = `Measures phi beside its peers, against a scripted model that answers at once.

Usage: bun run bench [options]
       bun run bench acp [--help]
       bun run bench cost [--help]
       bun run bench sandbox [--help]
       bun run bench tasks [options]   With a real model; see its own --help

  --jobs a,b     ${Object.keys(JOBS).join(", ")} (default: all)
  --agents a,b   phi, ${Object.keys(PEERS).join(", ")} (default: all)
  --runs N       Runs of each job (default: 9 for one reply, else 3)
  --binary PATH  The phi to measure (default: dist/phi). Repeat it to compare builds; the first is judged

Needs Linux, unshare, ip and GNU time. Peers are installed with micromamba in PHI_BENCH_DIR (~/.cache/phi-bench).`;

/** An agent with one invalid run has no figure for the job: NaN. */
async function measureJob(job: Job, agents: Agent[], model: BenchModel): Promise<number[]> {
  const failed = new Set<Agent>();
  const figures = await medians(agents, job.runs, async (agent) => {
    if (failed.has(agent)) return NaN;
    try {
      return job.figure(await runAgent(agent, { ...job, model }));
    } catch (error) {
      console.error(`${job.title}: ${messageOf(error)}`);
      failed.add(agent);
      process.exitCode = 1;
      return NaN;
    }
  });
  return agents.map((agent, index) => (failed.has(agent) ? NaN : (figures[index] ?? NaN)));
}

/** The ratio to the best peer, the target, and whether it is met. */
function verdict(target: Target, own: number, best: number): Cell[] {
  const met = (margin: number): string => (Number.isNaN(margin) ? "" : margin >= 0 ? "yes" : "no");
  const ratio = (value: number, suffix: string): string => (Number.isNaN(value) ? "" : formatFigure(value) + suffix);
  if ("timesFaster" in target) {
    return [ratio(best / own, "× faster"), `${target.timesFaster}×`, met(best / own - target.timesFaster)];
  }
  const share = ratio(own / best, " of the best");
  if ("atMost" in target) return [share, `≤ ${target.atMost}`, met(target.atMost - own)];
  return [share, `≤ ${target.shareOfBest} of the best`, met(target.shareOfBest - own / best)];
}

/**
 * How a file that was just written lies in the page cache depends on what wrote it, which moves start-up time and
 * mapped memory by a fifth. Read from disk, it is in the same state as programs that were installed earlier.
 */
async function evict(path: string): Promise<void> {
  await $`sync ${path} && dd if=${path} iflag=nocache count=0 status=none`;
}

async function main(): Promise<void> {
  if (process.argv[2] === "tasks") return benchTasks(process.argv.slice(3));
  if (process.argv[2] === "cost") return (await import("./cost.ts")).compareCosts(process.argv.slice(3));
  if (process.argv[2] === "acp") return (await import("./acp.ts")).benchAcp(process.argv.slice(3));
  if (process.argv[2] === "sandbox") return (await import("./sandbox.ts")).benchSandbox(process.argv.slice(3));
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: { jobs: text, agents: text, runs: text, binary: { ...text, multiple: true }, help: { type: "boolean" } },
  });
  if (values.help) return console.log(USAGE);
  const runs = runsFrom(values.runs);

  const jobs = choose<Job>(JOBS, values.jobs).map((job) => ({ ...job, runs: runs ?? job.runs }));
  const builds = values.binary?.map((path) => ({ ...phi(path), name: path })) ?? [phi()];
  const makers = choose<() => Agent | Agent[]>({ phi: () => builds, ...PEERS }, values.agents);
  const agents = makers.flatMap((make) => make());
  isolateNetwork();
  for (const { argv } of builds) await evict(argv[0] ?? "");

  await using model = await startModel();
  // Brings each program into the page cache, and stops at once if one cannot run at all.
  for (const agent of agents) await runAgent(agent, { model });

  const rows: Cell[][] = [];
  for (const job of jobs) {
    console.error(`Measuring: ${job.title}`);
    const figures = await measureJob(job, agents, model);
    const own = figures[agents.findIndex((agent) => builds.includes(agent))] ?? NaN;
    const peers = agents.flatMap((agent, index) => (builds.includes(agent) ? [] : figures[index] || []));
    rows.push([job.title, ...figures, ...verdict(job.target, own, peers.length > 0 ? Math.min(...peers) : NaN)]);
  }
  printTable(["Job", ...agents.map(({ name }) => name), "phi against the best peer", "Target", "Met"], rows);
}

await main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
