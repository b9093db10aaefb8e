/** What the sandbox costs: the binary with its sandbox, beside the same binary with none. */
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import { type Agent, choose, phi } from "./agents.ts";
import { installed } from "./install.ts";
import { isolateNetwork } from "./isolate.ts";
import { medians, runsFrom } from "./measure.ts";
import { type BenchModel, type Plan, startModel } from "./model.ts";
import { runAgent } from "./run-agent.ts";
import { printTable } from "./table.ts";

const USAGE = `Measures what the sandbox adds to a step, to a project's test run and to a download.

Usage: bun run bench sandbox [options]

  --parts a,b    steps, tests, downloads (default: all)
  --runs N       Runs of each job (default: from 5 to 41)
  --binary PATH  The phi to measure (default: dist/phi)

Needs Linux, bubblewrap, unshare, ip, curl, openssl, python3 and go.`;

const STEPS = 200;
const MEGABYTE = 1e6;
/** Set aside for examples. In the benchmark's own network it stands for a host on the internet. */
const REMOTE = "203.0.113.10";
const LINKS = [
  { name: "1 Gbit/s", megabytes: 500, megabytesPerSecond: 125 },
  { name: "Unlimited", megabytes: 2000, megabytesPerSecond: Infinity },
];

/** `install` fills the folder in `$0`, and `passed` is in the output of a `command` that succeeds there. */
const PROJECTS = [
  {
    name: "click-8.1.8",
    install: `python3 -m venv "$0/.venv" && cd "$0" && .venv/bin/pip download -q --no-deps --no-binary click click==8.1.8 &&
      tar xzf click-8.1.8.tar.gz --strip-components=1 && .venv/bin/pip install -q -e . pytest==8.3.4`,
    command: ".venv/bin/python -m pytest -q -k 'not test_echo_via_pager'",
    passed: "\\d+ passed",
  },
  {
    name: "chi-5.2.1",
    install: `mkdir -p "$0" && cd "$0" && go mod download github.com/go-chi/chi/v5@v5.2.1 &&
      cp -r --no-preserve=mode "$(go env GOMODCACHE)"/github.com/go-chi/chi/v5@v5.2.1/. . && GOCACHE="$0/.cache" go test .`,
    // The other package's tests mostly sleep, which would hide the sandbox's cost.
    command: 'GOCACHE="$PWD/.cache" go test -count=1 .',
    passed: "ok .*go-chi",
  },
];

interface Bench {
  model: BenchModel;
  usual: Agent;
  runs?: number;
}

/** The sandboxes, after the same binary without one. */
function contenders(usual: Agent, flags: string[] = []): Agent[] {
  const go = dirname(Bun.which("go") ?? "/usr/bin/go");
  const under = (name: string, PHI_SANDBOX: string, more: string[]): Agent => ({
    name,
    argv: [...usual.argv, ...more],
    env: (url) => ({ ...usual.env(url), PHI_SANDBOX, PATH: `/usr/local/bin:/usr/bin:/bin:${go}` }),
  });
  return [
    under("None (`--mode full`)", "none", ["--mode", "full"]),
    under("bubblewrap", "bubblewrap", flags),
    under("Landlock", "landlock", flags),
    under("Landlock as on Linux 6.8", "landlock:4", flags),
  ];
}

function measure({ model, runs }: Bench, agents: Agent[], job: Plan & { runs: number }): Promise<number[]> {
  return medians(agents, runs ?? job.runs, async (agent) => (await runAgent(agent, { model, plan: job })).ms);
}

function printColumns(agents: Agent[], columns: Record<string, number[]>): void {
  const rows = agents.map(({ name }, index) => [name, ...Object.values(columns).map((column) => column[index] ?? NaN)]);
  printTable(["Sandbox", ...Object.keys(columns)], rows);
  console.log();
}

async function steps(bench: Bench): Promise<void> {
  const agents = contenders(bench.usual);
  const repeated = (count: number): Plan => ({
    commands: Array<string>(count).fill("expr 7000 + 1"),
    lastOutput: "7001",
  });
  const none = await measure(bench, agents, { runs: 41 });
  const one = await measure(bench, agents, { runs: 21, ...repeated(1) });
  const many = await measure(bench, agents, { runs: 7, ...repeated(STEPS + 1) });
  const flood = await measure(bench, agents, { runs: 5, commands: ["seq 1 20000000"], lastOutput: "19999999" });
  printColumns(agents, {
    "No shell step, ms": none,
    "One step, ms": one,
    "Each further step, ms": many.map((ms, index) => (ms - one[index]!) / STEPS),
    "A command prints 169 MB, ms": flood,
  });
}

const folderOf = ({ name, install }: (typeof PROJECTS)[number]): string =>
  installed(name, (dir) => ["sh", "-c", install, dir]);

async function tests(bench: Bench): Promise<void> {
  const agents = contenders(
    bench.usual,
    PROJECTS.flatMap((project) => ["--add-dir", folderOf(project)]),
  );
  const columns: Record<string, number[]> = {};
  for (const project of PROJECTS) {
    const commands = [`cd '${folderOf(project)}' && ${project.command}`];
    const lastOutput = `${project.passed}.*Exit code 0`;
    const figures = await measure(bench, agents, { runs: 9, commands, lastOutput });
    columns[`${project.name}, ms`] = figures;
    columns[`${project.name}, % more`] = figures.map((ms) => 100 * (ms / figures[0]! - 1));
  }
  printColumns(agents, columns);
}

async function* download({ megabytes, megabytesPerSecond }: (typeof LINKS)[number]): AsyncGenerator<Uint8Array> {
  const [chunk, started] = [new Uint8Array(MEGABYTE), performance.now()];
  for (let sent = 0; sent < megabytes; sent++) {
    const early = (1000 * sent) / megabytesPerSecond - (performance.now() - started);
    if (early > 0) await Bun.sleep(early);
    yield chunk;
  }
}

async function downloads(bench: Bench): Promise<void> {
  const agents = contenders(bench.usual, ["--allow-host", REMOTE]);
  await $`ip route add local ${REMOTE} dev lo`;
  const pem = await $`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -keyout - -out -`.text();
  const columns: Record<string, number[]> = {};
  for (const link of LINKS) {
    const fetch = (): Response => new Response(download(link));
    using server = Bun.serve({ hostname: REMOTE, port: 0, tls: { cert: pem, key: pem }, fetch });
    const commands = [`curl -ks -o /dev/null -w '%{size_download}' ${server.url.href}`];
    const figures = await measure(bench, agents, { runs: 5, commands, lastOutput: `${link.megabytes * MEGABYTE}` });
    columns[`${link.name}, MB/s`] = figures.map((ms) => (1000 * link.megabytes) / ms);
    columns[`${link.name}, % of direct`] = figures.map((ms) => (100 * figures[0]!) / ms);
  }
  printColumns(agents, columns);
}

const PARTS: Record<string, (bench: Bench) => Promise<void>> = { steps, tests, downloads };

export async function benchSandbox(args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ args, options: { parts: text, runs: text, binary: text, help: { type: "boolean" } } });
  if (values.help) return console.log(USAGE);
  const parts = choose(PARTS, values.parts);
  const runs = runsFrom(values.runs);
  if (parts.includes(tests)) PROJECTS.forEach(folderOf);
  isolateNetwork();
  await using model = await startModel();
  for (const part of parts) await part({ model, usual: phi(values.binary), runs });
}
