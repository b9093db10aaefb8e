import { expect, test } from "bun:test";
import { soak } from "../../scripts/soak/trials.ts";

test.if(process.platform === "linux")("runs under seeded faults end as planned, and leave nothing behind", async () => {
  const trials = await soak(16, 1);
  expect(trials.flatMap(({ seed, problems }) => problems.map((problem) => `${seed}: ${problem}`))).toEqual([]);
  expect(new Set(trials.map(({ plan }) => plan.ending)).size).toBeGreaterThan(5);
});
