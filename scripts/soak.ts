/** `bun scripts/soak.ts [RUNS] [SEED]`: runs `dist/phi` under seeded faults, and exits 1 if any run goes wrong. */
import { formatTable } from "../src/render/table.ts";
import { soak } from "./soak/trials.ts";

const [runs = 2000, seed = 1] = process.argv.slice(2).map(Number);
if (!Number.isSafeInteger(runs) || !Number.isSafeInteger(seed) || runs < 1) {
  console.error("Usage: bun scripts/soak.ts [RUNS] [SEED]");
  process.exit(2);
}

let ended = 0;
const trials = await soak(runs, seed, ({ seed: own, plan, problems }) => {
  for (const problem of problems) {
    console.error(`Seed ${own} (${plan.ending}, ${plan.place}, ${plan.protocol}): ${problem}`);
  }
  if (++ended % 100 === 0) console.error(`${ended} of ${runs} runs`);
});

const groups = [...Map.groupBy(trials, ({ plan }) => plan.ending), ["all", trials] as const];
const rows = groups.map(([ending, group]) => [
  ending,
  group.length,
  group.flatMap(({ plan }) => plan.turns.flatMap(({ faults }) => faults)).length,
  group.filter(({ problems }) => problems.length > 0).length,
]);
console.log(formatTable(["ENDING", "RUNS", "FAULTS PLANNED", "WENT WRONG"], rows));
process.exit(trials.some(({ problems }) => problems.length > 0) ? 1 : 0);
