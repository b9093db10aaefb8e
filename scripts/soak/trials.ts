import { copyFileSync } from "node:fs";
import pLimit from "p-limit";
import { PHI } from "../../test/support/phi.ts";
import { scratch } from "../../test/support/scratch.ts";
import { type Trial, trial } from "./run.ts";

/** Most of a run is spent waiting to try again. */
const CONCURRENCY = 8;

/** Run number `n` has the seed `seed + n`, so any run can be repeated alone. */
export async function soak(runs: number, seed: number, onTrial?: (trial: Trial) => void): Promise<Trial[]> {
  using folder = scratch();
  copyFileSync(PHI, folder.path("phi"));
  const seeds = Array.from({ length: runs }, (_, index) => String(seed + index));
  return await pLimit(CONCURRENCY).map(seeds, async (each) => {
    const ended = await trial(folder.path("phi"), each);
    onTrial?.(ended);
    return ended;
  });
}
