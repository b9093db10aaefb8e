/** The extension protocol beside JSON lines, and what extensions add to start-up. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ToolCall } from "../../src/core/messages.ts";
import { manifestsBelow } from "../../src/features/extensions/discovery.ts";
import { ExtensionManager } from "../../src/features/extensions/manager.ts";
import { Intercepts } from "../../src/features/extensions/intercepts.ts";
import { decode, encode } from "../../src/features/extensions/protocol/codec.ts";

const HELLO = { name: "greet", version: "1.0.0", caps: 3, protocol: 1 };
const CALL: ToolCall = { type: "toolCall", id: "call_1", name: "bash", arguments: { command: "ls" } };
const START_DELAY_MS = 300;
const home = mkdtempSync(join(tmpdir(), "phi-bench-"));
const env = { PHI_HOME: home };

function median(samples: number[]): number {
  return samples.sort((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}

/** Nanoseconds a call, for work too quick to time singly. */
function batched(work: () => unknown, size: number): number {
  const samples = Array.from({ length: 31 }, () => {
    const started = Bun.nanoseconds();
    for (let count = 0; count < size; count++) if (!work()) throw new Error("The work gave nothing.");
    return (Bun.nanoseconds() - started) / size;
  });
  return median(samples);
}

async function timedMs(work: () => Promise<unknown>, runs: number): Promise<number> {
  const samples: number[] = [];
  for (let run = 0; run < runs; run++) {
    const started = performance.now();
    await work();
    samples.push(performance.now() - started);
  }
  return median(samples);
}

async function guards(count: number, delayMs: number): Promise<ExtensionManager> {
  const root = mkdtempSync(join(home, "extensions-"));
  const script = `import { serve } from "phi/extension";
    await Bun.sleep(${delayMs});
    await serve({ name: "guard", intercept: { tool_call: () => ({ block: true }) } });`;
  for (let index = 0; index < count; index++) {
    await Bun.write(join(root, `guard-${index}/phi.yaml`), "exec: main.ts");
    await Bun.write(join(root, `guard-${index}/main.ts`), script);
  }
  const refuse = (message: unknown): never => {
    throw new Error(`Unexpected: ${JSON.stringify(message)}`);
  };
  const ui = { notice: refuse, confirm: refuse, submit: refuse, status(): void {} };
  return new ExtensionManager({ sources: () => ({ roots: [root] }), cwd: home, env, ui });
}

async function interceptMs(): Promise<number> {
  await using host = await guards(1, 0);
  await host.reload();
  const intercepts = new Intercepts(host.running, new AbortController().signal);
  return await timedMs(async () => {
    if (!(await intercepts.toolCall(CALL)).block) throw new Error("The guard was not asked.");
  }, 10_001);
}

async function jsonLineMs(): Promise<number> {
  const script = `const out = Bun.stdout.writer();
    for await (const line of console) { out.write(JSON.stringify({ block: !!JSON.parse(line) }) + "\\n"); out.flush(); }`;
  await using child = Bun.spawn([process.execPath, "--eval", script], {
    cwd: home,
    env,
    stdin: "pipe",
    stderr: "ignore",
  });
  const replies = child.stdout.getReader();
  return await timedMs(async () => {
    void child.stdin.write(`${JSON.stringify(CALL)}\n`);
    void child.stdin.flush();
    JSON.parse(Buffer.from((await replies.read()).value ?? []).toString());
  }, 10_001);
}

async function startMs(count: number): Promise<number> {
  await using host = await guards(count, START_DELAY_MS);
  return await timedMs(() => host.reload(), 1);
}

try {
  const pxb = batched(() => decode("Hello", encode("Hello", HELLO)), 50_000);
  const json = batched(() => JSON.parse(Buffer.from(`${JSON.stringify(HELLO)}\n`).toString()), 50_000);
  const text = batched(() => JSON.parse(`${JSON.stringify(HELLO)}\n`), 50_000);
  const none = batched(() => ["a", "b"].flatMap((name) => manifestsBelow(join(home, name))), 1000);
  const rows = [
    [
      "A Hello to bytes and back",
      `${pxb.toFixed(0)} ns`,
      `${json.toFixed(0)} ns (${text.toFixed(0)} ns to a string and back)`,
    ],
    [
      "An intercept's round trip",
      `${(await interceptMs()).toFixed(3)} ms`,
      `${(await jsonLineMs()).toFixed(3)} ms (bare echo)`,
    ],
    ["Finding that there are no extensions", `${(none / 1e6).toFixed(3)} ms`, ""],
  ];
  for (const count of [1, 4]) {
    rows.push([
      `Starting ${count}, each ready after ${START_DELAY_MS} ms`,
      `${(await startMs(count)).toFixed(0)} ms`,
      "",
    ]);
  }
  console.log("| Job | PXB | JSON lines |\n|---|---|---|");
  for (const row of rows) console.log(`| ${row.join(" | ")} |`);
} finally {
  rmSync(home, { recursive: true });
}
