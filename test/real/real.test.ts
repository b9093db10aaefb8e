import { afterAll, expect, test } from "bun:test";
import { formatTable } from "../../src/render/table.ts";
import { localRegistry } from "../support/registry.ts";
import { openCheckout } from "./checkout.ts";
import { developerMachine } from "./machine.ts";
import { PROJECTS } from "./projects.ts";
import { SCENARIOS, upgrade } from "./scenarios.ts";

/** The scenarios to run in every cell, or `all`. */
const CHOSEN = process.env.PHI_REAL?.split(",") ?? [];
const PROJECT_MS = 3_600_000;
const PLACES = [
  { place: "in place", flags: [], env: {} },
  { place: "worktree", flags: ["--worktree"], env: {} },
  { place: "plain copy", flags: ["--worktree"], env: { PHI_COPY: "plain" } },
];
const CELLS = ["bubblewrap", "landlock:4"].flatMap((sandbox) => PLACES.map((where) => ({ sandbox, ...where })));

/** Each project meets both sandboxes, in two places, and between them the projects meet every cell. */
const pairFor = (index) => [CELLS[index % 3], CELLS[3 + ((index + 1) % 3)]];

function cellsFor(scenario, index) {
  if (CHOSEN.includes(scenario) || CHOSEN.includes("all")) return CELLS;
  if (CHOSEN.includes(`${scenario}/2`)) return pairFor(index);
  return CHOSEN.length === 0 && scenario === "fixes" ? pairFor(index) : [];
}

const machine = await developerMachine(process.env.PHI_REAL_HOME);
const registry = await localRegistry();
const rows: string[][] = [];

afterAll(async () => {
  const headings = ["PROJECT", "SANDBOX", "PLACE", "MODEL", "EXIT", "FRESH CLONE", "VERDICT"];
  const byProject = rows.toSorted((a, b) => a[0].localeCompare(b[0]));
  console.log(`\n${formatTable(headings, byProject)}`);
  await registry[Symbol.asyncDispose]();
  machine[Symbol.dispose]();
}, PROJECT_MS);

for (const [index, project] of PROJECTS.entries()) {
  test.concurrent(
    project.name,
    async () => {
      const checkout = await openCheckout(machine, project, rows);
      for (const [name, scenario] of Object.entries(SCENARIOS)) {
        for (const cell of cellsFor(name, index)) await scenario(checkout, cell);
      }
      await upgrade(checkout, pairFor(index)[index % 2], registry);
      expect(checkout.problems.join("\n\n")).toBe("");
    },
    PROJECT_MS,
  );
}
