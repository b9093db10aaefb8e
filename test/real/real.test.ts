import { afterAll, expect, test } from "bun:test";
import { localRegistry } from "../support/registry.ts";
import { openCheckout, printRow } from "./checkout.ts";
import { developerMachine } from "./machine.ts";
import { PROJECTS } from "./projects.ts";
import { SCENARIOS, upgrade } from "./scenarios.ts";

/** `all`, or names of scenarios with commas. By default only the quickest project meets more than `fixes`. */
const CHOSEN = process.env.PHI_REAL?.split(",");
const IN_EVERY_CELL = process.env.PHI_REAL_CELLS === "all";
const PROJECT_MS = 3_600_000;
const PLACES = [
  { place: "in place", flags: [], env: {} },
  { place: "worktree", flags: ["--worktree"], env: {} },
  { place: "plain copy", flags: ["--worktree"], env: { PHI_COPY: "plain" } },
];
const CELLS = ["bubblewrap", "landlock:4"].flatMap((sandbox) => PLACES.map((where) => ({ sandbox, ...where })));

/** Each project meets both sandboxes, in two places, and between them the projects meet every cell. */
const pairFor = (index) => [CELLS[index % 3], CELLS[3 + ((index + 1) % 3)]];

const isChosen = (scenario, { isQuick = false }) =>
  CHOSEN ? CHOSEN.includes("all") || CHOSEN.includes(scenario) : isQuick || scenario === "fixes";

const machine = await developerMachine(process.env.PHI_REAL_HOME);
const registry = await localRegistry();
printRow(["PROJECT", "SANDBOX", "PLACE", "MODEL", "EXIT", "FRESH CLONE", "VERDICT"]);

afterAll(async () => {
  await registry[Symbol.asyncDispose]();
  machine[Symbol.dispose]();
}, PROJECT_MS);

for (const [index, project] of PROJECTS.entries()) {
  test.concurrent(
    project.name,
    async () => {
      const checkout = await openCheckout(machine, project);
      for (const [, scenario] of Object.entries(SCENARIOS).filter(([name]) => isChosen(name, project))) {
        for (const cell of IN_EVERY_CELL ? CELLS : pairFor(index)) await scenario(checkout, cell);
      }
      await upgrade(checkout, pairFor(index)[index % 2], registry);
      expect(checkout.problems).toEqual([]);
    },
    PROJECT_MS,
  );
}
