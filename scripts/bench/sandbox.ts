/** What the sandbox costs: the binary with its sandbox, beside the same binary with none. */
import { type Agent, phi } from "./agents.ts";
import { medians } from "./measure.ts";
import { startModel } from "./model.ts";
import { runAgent } from "./run-agent.ts";
import { printTable } from "./table.ts";

const STEPS = 200;
const usual = phi();
const AGENTS: Agent[] = [
  { ...usual, name: "None (`--mode full`)", argv: [...usual.argv, "--mode", "full"] },
  { ...usual, name: "The default (bubblewrap, if it is installed)" },
  { ...usual, name: "Landlock", env: (url) => ({ ...usual.env(url), PHI_SANDBOX: "landlock" }) },
];

await using model = await startModel();

function measure(runs: number, commands: string[], lastOutput?: string): Promise<number[]> {
  return medians(AGENTS, runs, async (agent) => (await runAgent(agent, { model, plan: { commands, lastOutput } })).ms);
}

const step = "expr 7000 + 1";
const figures = [
  await measure(41, []),
  await measure(21, [step], "7001"),
  await measure(7, Array<string>(STEPS + 1).fill(step), "7001"),
  await measure(5, ["seq 1 20000000"], "19999999"),
];

printTable(
  ["Sandbox", "No shell step, ms", "One step, ms", "Each further step, ms", "A command prints 169 MB, ms"],
  AGENTS.map(({ name }, index) => {
    const [none = NaN, one = NaN, many = NaN, flood = NaN] = figures.map((row) => row[index]);
    return [name, none, one, (many - one) / STEPS, flood];
  }),
);
