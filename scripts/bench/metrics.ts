// Time and peak memory with a fleet's worth of metrics, and with a task file over its limit. Needs a built dist/phi.
import { record, turn } from "../../test/support/metrics.ts";
import { project } from "../../test/support/phi.ts";
import { time } from "./measure.ts";
import { type Cell, printTable } from "./table.ts";

const SESSIONS = 100_000;
const TURNS = 5;
const TOO_MANY_TASKS = 1_000_001;

using box = project();

async function writeLines(name: string, count: number, line: (index: number) => unknown): Promise<void> {
  const writer = Bun.file(box.path(name)).writer();
  for (let index = 0; index < count; index++) await writer.write(`${JSON.stringify(line(index))}\n`);
  await writer.end();
}

async function measure(command: string, expectedExit: number = 0): Promise<Cell[]> {
  const { child, finished } = box.start(command.split(" "));
  const ms = await time(async () => {
    const { exitCode, stderr } = await finished();
    if (exitCode !== expectedExit) throw new Error(`phi ${command}: ${stderr}`);
  });
  return [`\`phi ${command}\``, ms / 1000, (child.resourceUsage()?.maxRSS ?? NaN) / 1e6];
}

const turns = Array.from({ length: TURNS }, (_, index) => turn({ turn_number: index + 1 }));
await writeLines("fleet.json", SESSIONS, (index) => record({ session_id: `s${index}` }, turns));
await writeLines("tasks.jsonl", TOO_MANY_TASKS, (id) => ({ id, prompt: "Say hello" }));
printTable(
  ["Command", "Seconds", "Peak MB"],
  [
    await measure("metrics import fleet.json"),
    await measure("metrics export all.json"),
    await measure("metrics export all.csv"),
    await measure("metrics summary --by day,model"),
    await measure("sessions prune --older-than 0d"),
    await measure("batch tasks.jsonl --out out", 2),
  ],
);
