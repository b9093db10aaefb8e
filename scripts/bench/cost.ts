import { join } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import pLimit from "p-limit";
import { type Agent, choose, KEY, PEERS, phi, PROMPT } from "./agents.ts";
import { billingModel } from "./billing-model.ts";
import { isolateNetwork } from "./isolate.ts";
import { type Stage, stage } from "./run-agent.ts";
import { type Cell, printTable } from "./table.ts";

const USAGE = `Bills phi and its peers for the same scripted actions, by the vendors' prices and cache rules.
The model's actions are fixed and a token is four bytes, so this shows cost and says nothing of solve rate.

Usage: bun run bench cost [options]

  --agents a,b   phi, pi, codex, claude (default: all)
  --binary PATH  Another build of phi to compare, such as the last release. May be repeated`;

const INSTRUCTIONS_BYTES = 8192;
const MODULES = 30;
const CONCURRENCY = 8;
const LAST_RULE = "This is the last of the project's rules";

interface Workload {
  title: string;
  tasks: number;
  steps: number;
}

const WORKLOADS: Workload[] = [
  { title: "One job of 30 steps", tasks: 1, steps: MODULES },
  { title: "50 tasks of 2 steps", tasks: 50, steps: 2 },
];

const lines = (count: number, line: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");

/** A repository with 8 KB of instructions, and a module of 2 KB for each step to read. */
async function makeProject({ cwd, env }: Stage): Promise<void> {
  const rules = lines(200, (index) => `- Rule ${index}: keep the functions of area ${index} small, and test them.`);
  await Bun.write(
    join(cwd, "AGENTS.md"),
    `${rules.slice(0, INSTRUCTIONS_BYTES - LAST_RULE.length - 2)}\n${LAST_RULE}\n`,
  );
  for (let file = 0; file < MODULES; file++) {
    const code = lines(40, (index) => `export const scale_${file}_${index} = (value) => value * ${index};`);
    await Bun.write(join(cwd, `src/module${file}.js`), code);
  }
  await $`git init -qb main && git add -A && git -c user.name=Bench -c user.email=bench@example.com commit -qm Start`
    .cwd(cwd)
    .env(env);
}

async function run(argv: string[], { cwd, env }: Pick<Stage, "cwd" | "env">): Promise<void> {
  const child = Bun.spawn(argv, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  const [errors, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
  if (exitCode !== 0) throw new Error(`${argv[0]} exited with ${exitCode}.\n${errors.slice(-1000)}`);
}

/** phi has a command for it. A peer is started once for each task, in a worktree of its own, as phi would do. */
async function runBatch(agent: Agent, prompts: string[], staged: Stage): Promise<void> {
  const { dir, cwd, env } = staged;
  if (agent.name.startsWith("phi")) {
    const file = join(dir, "tasks.jsonl");
    await Bun.write(
      file,
      lines(prompts.length, (id) => JSON.stringify({ id, prompt: prompts[id] })),
    );
    return run([agent.argv[0] ?? "", "batch", file, "--out", join(dir, "out"), "--jobs", String(CONCURRENCY)], staged);
  }
  const worktree = (index: number): string => join(dir, `task${index}`);
  for (const index of prompts.keys()) await $`git worktree add -q --detach ${worktree(index)}`.cwd(cwd).env(env);
  await pLimit(CONCURRENCY).map(prompts, (prompt, index) =>
    run(
      agent.argv.map((word) => (word === PROMPT ? prompt : word)),
      { cwd: worktree(index), env },
    ),
  );
}

async function billFor(agent: Agent, { title, tasks, steps }: Workload): Promise<Cell[]> {
  console.error(`Billing ${agent.name}: ${title}`);
  const commands = Array.from({ length: steps }, (_, step) => `cat src/module${step}.js`);
  await using model = billingModel(commands, [LAST_RULE, `scale_${steps - 1}_39`]);
  using staged = await stage(agent, model.url);
  await makeProject(staged);
  const prompts = Array.from({ length: tasks }, (_, index) => `Do task ${index}.`);
  await (tasks > 1 ? runBatch(agent, prompts, staged) : run(agent.argv, staged));
  if (model.finished !== tasks) throw new Error(`${agent.name} did ${model.finished} of ${tasks} tasks as scripted.`);
  const { usage, cost } = model.bill;
  return [title, agent.name, model.requests, usage.input, usage.cacheWrite, usage.cacheRead, `$${cost?.toFixed(4)}`];
}

/** Codex speaks only OpenAI's protocol, so phi is billed on that too. */
function onOpenAi(agent: Agent): Agent {
  const env: Agent["env"] = (url) => ({
    PHI_MODEL: "openai/gpt-6.2-sol",
    PHI_API_KEY: KEY,
    OPENAI_BASE_URL: `${url}/v1`,
  });
  return { ...agent, name: `${agent.name}, on OpenAI`, env };
}

/** `--bare` is not Claude Code's default, and would keep it from reading the instructions. */
function withDefaults(agent: Agent): Agent {
  return { ...agent, argv: agent.argv.filter((word) => word !== "--bare") };
}

export async function compareCosts(args: string[]): Promise<void> {
  const { values } = parseArgs({
    args,
    options: { agents: { type: "string" }, binary: { type: "string", multiple: true }, help: { type: "boolean" } },
  });
  if (values.help) return console.log(USAGE);
  const builds = [phi(), ...(values.binary ?? []).map((path) => ({ ...phi(path), name: `phi at ${path}` }))];
  const makers = {
    phi: () => [...builds, ...builds.map(onOpenAi)],
    pi: PEERS.pi,
    codex: PEERS.codex,
    claude: () => withDefaults(PEERS.claude()),
  };
  const agents = choose<() => Agent | Agent[]>(makers, values.agents).flatMap((make) => make());
  isolateNetwork();

  const rows: Cell[][] = [];
  for (const workload of WORKLOADS) for (const agent of agents) rows.push(await billFor(agent, workload));
  printTable(["Work", "Agent", "Requests", "Plain input", "Cache writes", "Cache reads", "Bill"], rows);
  console.log("\nThe model's actions are scripted, so this shows cost, not solve rate.");
}
