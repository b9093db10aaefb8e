// What MCP costs: a stdio server in `phi run`, and calls to `phi serve`. Needs Linux and a built dist/phi.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { httpFetch } from "../../src/util/http.ts";
import { type Agent, phi } from "./agents.ts";
import { median, medians, time } from "./measure.ts";
import { LAST_WORD, startModel } from "./model.ts";
import { runAgent, stage } from "./run-agent.ts";
import { type Cell, printTable } from "./table.ts";

const OVERLAP = 200;
const RUNS_A_ROUND = 1000;
const ROUNDS = 5;

await using model = await startModel();
const rows: Cell[][] = [];

const plain = phi();
const [binary = ""] = plain.argv;
const server = {
  command: process.execPath,
  args: [join(import.meta.dir, "../../test/support/mcp-server.ts"), JSON.stringify({ tools: ["echo"] })],
};
const withServer: Agent = {
  ...plain,
  argv: [...plain.argv, "--mcp", "~/mcp.json"],
  files: () => ({ "mcp.json": JSON.stringify({ mcpServers: { test: { ...server, required: true } } }) }),
};
const [alone = NaN, attached = NaN] = await medians(
  [plain, withServer],
  15,
  async (agent) => (await runAgent(agent, { model })).ms,
);
rows.push(["phi run, one reply, ms", alone], ["The same with a stdio server that runs on Bun, ms", attached]);

using staged = await stage(plain, model.url);
const log = Bun.file(join(staged.dir, "stderr"));
const { cwd, env } = staged;
await using serving = Bun.spawn([binary, "serve", "--port", "0", "--quiet", "--concurrency", `${OVERLAP}`], {
  cwd,
  env,
  stderr: log,
});

async function address(): Promise<string> {
  while (serving.exitCode === null) {
    const [url] = /http:\S+(?=\n)/.exec(readFileSync(log.name ?? "", "utf8")) ?? [];
    if (url) return url;
    await Bun.sleep(5);
  }
  throw new Error(await log.text());
}
const url = await address();

async function callRun(): Promise<void> {
  const response = await httpFetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "run", arguments: { prompt: "Go." } },
    }),
  });
  const answer = await response.text();
  if (!answer.includes(LAST_WORD) || !answer.includes('"exitCode":0')) throw new Error(`A run was lost: ${answer}`);
}

function residentMb(): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${serving.pid}/status`, "utf8"))?.[1]) / 1024;
}

const calls: number[] = [];
while (calls.length < 200) calls.push(await time(callRun));
rows.push(["phi serve, one call over HTTP, ms", median(calls)]);

const rounds: number[] = [];
for (let round = 1; round <= ROUNDS; round++) {
  const caller = async (): Promise<void> => {
    for (let done = 0; done < RUNS_A_ROUND / OVERLAP; done++) await callRun();
  };
  rounds.push(await time(() => Promise.all(Array.from({ length: OVERLAP }, caller))));
  rows.push([`Memory after ${round * RUNS_A_ROUND} runs, ${OVERLAP} at once, MB`, residentMb()]);
}
rows.push([`Runs a second, ${OVERLAP} at once`, (RUNS_A_ROUND / median(rounds)) * 1000]);
printTable(["Job", "Figure"], rows);
