/** The binary over each protocol, against answers that are encoded beforehand. Run `bun run build` first. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Answer, Protocol } from "../../test/support/model-server/protocol.ts";
import { PROTOCOLS } from "../../test/support/model-server/protocols/index.ts";
import { medians } from "./measure.ts";
import { printTable } from "./table.ts";

const PHI = join(import.meta.dir, "../../dist/phi");
const TURNS = 300;

interface Job {
  name: string;
  runs: number;
  /** One for each request. */
  answers: Partial<Answer>[];
}

const listing = (id: string, json: string): Partial<Answer> => ({ calls: [{ id, name: "ls", json }] });

const JOBS: Job[] = [
  { name: "One reply", runs: 31, answers: [{ text: "Done." }] },
  { name: "20,000 deltas", runs: 5, answers: [{ text: "word ".repeat(20_000), chunkSize: 5 }] },
  {
    name: "5 MB argument",
    runs: 1,
    answers: [{ ...listing("call_big", JSON.stringify({ note: "x".repeat(5e6) })), chunkSize: 32 }, { text: "Done." }],
  },
  {
    name: `${TURNS} turns`,
    runs: 1,
    answers: [
      ...Array.from({ length: TURNS }, (_, turn) => listing(`call_${turn}`, `{"path":"${turn}/.."}`)),
      { text: "Done." },
    ],
  },
];

function encode(protocol: Protocol, answer: Partial<Answer>): Buffer {
  const usage = { input: 100, output: 10, reasoning: 0, cacheRead: 0, cacheWrite: 0 };
  const { content, end } = protocol.encode({ model: "m", calls: [], usage, sign: () => "c2lnbmVk", ...answer });
  return Buffer.concat([...content, ...end].map((frame) => Buffer.from(frame)));
}

/** Milliseconds for one whole run. */
async function timeRun(protocol: Protocol, bodies: readonly Buffer[], home: string): Promise<number> {
  let served = 0;
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request: Request): Promise<Response> {
      await request.bytes();
      return new Response(bodies[served++], { headers: { "content-type": protocol.contentType } });
    },
  });
  const env = { PATH: process.env.PATH, HOME: home, ...protocol.env(server.url.origin) };
  const flags = ["--json", "--max-turns", "9999", "--context-window", "10M"];
  const started = performance.now();
  const child = Bun.spawn([PHI, "run", "Hello", ...flags], { cwd: home, env, stdio: ["ignore", "ignore", "inherit"] });
  const exitCode = await child.exited;
  if (exitCode !== 0 || served !== bodies.length) {
    throw new Error(`${protocol.name}: exit ${exitCode}, ${served} requests`);
  }
  return performance.now() - started;
}

const home = mkdtempSync(join(tmpdir(), "phi-bench-"));
try {
  const columns: number[][] = [];
  for (const { runs, answers } of JOBS) {
    const trials = PROTOCOLS.map((protocol) => ({ protocol, bodies: answers.map((each) => encode(protocol, each)) }));
    columns.push(await medians(trials, runs, ({ protocol, bodies }) => timeRun(protocol, bodies, home)));
  }
  const [oneReply = []] = columns;
  const anthropic = oneReply[PROTOCOLS.findIndex(({ name }) => name === "anthropic-messages")] ?? NaN;
  columns.push(oneReply.map((ms) => ms / anthropic));
  printTable(
    ["Protocol", ...JOBS.map(({ name }) => `${name}, ms`), "One reply ÷ Anthropic's"],
    PROTOCOLS.map(({ name }, row) => [name, ...columns.map((column) => column[row] ?? NaN)]),
  );
} finally {
  rmSync(home, { recursive: true, force: true });
}
