/** What GitHub's whole API adds to a run, and how well its operations are found. Needs test/interop's packages. */
import { mkdtempDisposableSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openApiTools } from "../../src/features/openapi/library.ts";
import { modelServer, say } from "../../test/support/model-server/index.ts";
import {
  GITHUB_QUERIES,
  GITHUB_SPEC,
  HELD_OUT_GITHUB_QUERIES,
  missedQueries,
} from "../../test/support/openapi-queries.ts";
import { medians, time } from "./measure.ts";
import { printTable } from "./table.ts";

const RUNS = 15;
const PHI = join(import.meta.dir, "../../dist/phi");

await using server = modelServer(() => say("ok"));
using home = mkdtempDisposableSync(join(tmpdir(), "phi-bench-"));
const env = { PATH: process.env.PATH, HOME: home.path, ...server.env() };
const withSpec = ["--openapi", GITHUB_SPEC, "--openapi-base-url", "http://127.0.0.1:1"];
const starts = [
  { flags: [], cold: false },
  { flags: withSpec, cold: true },
  { flags: withSpec, cold: false },
];

const [plain = NaN, first = NaN, later = NaN] = await medians(starts, RUNS, ({ flags, cold }) => {
  if (cold) rmSync(join(home.path, ".phi/cache/openapi"), { recursive: true, force: true });
  return time(async () => {
    const exitCode = await Bun.spawn([PHI, "run", ...flags, "hi"], { cwd: home.path, env, stderr: "ignore" }).exited;
    if (exitCode !== 0) throw new Error(`phi exited with ${exitCode}.`);
  });
});

const tools = await openApiTools({ spec: GITHUB_SPEC, cacheDir: false });
const score = (queries: Record<string, string[]>): string => {
  const total = Object.keys(queries).length;
  return `${total - missedQueries(tools, queries).length} of ${total}`;
};

printTable(
  [`GitHub's API, ${tools.length} operations`, "Figure"],
  [
    ["Added to a first start, ms", first - plain],
    ["Added to a later start, ms", later - plain],
    ["First request, KB", (server.requests.at(-1)?.bytes ?? NaN) / 1000],
    ["In the top five, the queries tuned on", score(GITHUB_QUERIES)],
    ["In the top five, held-out queries", score(HELD_OUT_GITHUB_QUERIES)],
  ],
);
