import { readFileSync } from "node:fs";
import { Terminal } from "@xterm/headless";
import { untilAborted } from "../../src/util/async.ts";
import { Agent } from "../../src/agent/agent.ts";
import { FileSessionStore, sessionsFolder } from "../../src/session/file-store.ts";
import { openSession } from "../../src/session/session.ts";
import { say, scripted } from "../../src/testing.ts";
import { PEERS, phi } from "./agents.ts";
import { isolateNetwork } from "./isolate.ts";
import { median, medians, time } from "./measure.ts";
import { startModel } from "./model.ts";
import { type Stage, stage } from "./run-agent.ts";
import { printTable } from "./table.ts";

const RUNS = 9;
const MESSAGES = 1000;
const KEYS = 200;
const IDLE_MS = 5000;
const SIZE = { cols: 100, rows: 30 };
const REPLY = `It is **fixed**:\n\n- \`total\` rounds\n- the tests pass\n\n\`\`\`ts\n${"const cents = round(sum * 100);\n".repeat(8)}\`\`\``;

/** A program in a pseudo-terminal, whose queries an emulator answers. */
class Watched implements AsyncDisposable {
  readonly #child: Bun.Subprocess;
  #output = "";
  #onOutput?: () => void;

  constructor(argv: string[], { cwd, env }: Stage) {
    const emulator = new Terminal(SIZE);
    const data = (_terminal: unknown, bytes: Uint8Array): void => {
      this.#output += Buffer.from(bytes).toString();
      this.#onOutput?.();
      emulator.write(bytes);
    };
    this.#child = Bun.spawn(argv, { cwd, env: { ...env, TERM: "xterm-256color" }, terminal: { ...SIZE, data } });
    emulator.onData((answer) => this.#child.terminal?.closed || this.#child.terminal?.write(answer));
  }

  /** Of all its threads. */
  get cpuMs(): number {
    const fields = readFileSync(`/proc/${this.#child.pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    return 10 * (Number(fields[11]) + Number(fields[12]));
  }

  async prints(wanted: RegExp): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#onOutput = () => wanted.test(Bun.stripANSI(this.#output)) && resolve();
    this.#onOutput();
    await untilAborted(promise, AbortSignal.timeout(20_000)).catch(() => {
      throw new Error(`Never printed ${wanted}:\n${Bun.stripANSI(this.#output).slice(-2000)}`);
    });
  }

  press(key: string): void {
    this.#output = "";
    this.#child.terminal?.write(key);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#child.exited;
    this.#child.terminal?.close();
  }
}

const [own, codex, pi] = [phi(), PEERS.codex(), PEERS.pi()];
isolateNetwork();
await using model = await startModel();
using ownStage = await stage(own, model.url);
using codexStage = await stage(codex, model.url);
using piStage = await stage(pi, model.url);

const trusted = `projects={"${codexStage.cwd}"={trust_level="trusted"}}`;
/** The first frame is the first with an editor in it. An app is ready once it shows its model. */
const contenders = [
  { name: own.name, staged: ownStage, argv: own.argv.slice(0, 1), frame: /›/, ready: /claude-sonnet/ },
  {
    name: codex.name,
    staged: codexStage,
    argv: [...codex.argv.slice(0, 1), "-c", trusted],
    frame: /›/,
    ready: /scripted/,
  },
  { name: pi.name, staged: piStage, argv: pi.argv.slice(0, 2), frame: /─{40}/, ready: /claude-/ },
];

function startTimes(moment: "frame" | "ready", runs: number): Promise<number[]> {
  return medians(contenders, runs, async (contender) => {
    const started = performance.now();
    await using app = new Watched(contender.argv, contender.staged);
    await app.prints(contender[moment]);
    return performance.now() - started;
  });
}

// The first start fills each one's home folder.
await startTimes("ready", 1);
const [frames, readies] = [await startTimes("frame", RUNS), await startTimes("ready", RUNS)];
printTable(
  ["", ...contenders.map(({ name }) => name)],
  [
    ["First frame, ms", ...frames],
    ["Ready, ms", ...readies],
  ],
);

{
  await using session = await openSession(new FileSessionStore(sessionsFolder(ownStage.env)), { id: "long" });
  const replies = scripted(...Array.from({ length: MESSAGES / 2 }, () => say(REPLY)));
  await using agent = new Agent({ model: replies, sessionId: "long", hooks: [session.hooks], compaction: false });
  while (agent.messages.length < MESSAGES) await agent.prompt(`Question ${agent.messages.length}`).result;
}

await using app = new Watched([...own.argv.slice(0, 1), "--session", "long"], ownStage);
const resumeMs = await time(() => app.prints(/claude-sonnet/));
await Bun.sleep(1000);
const keyTimes: number[] = [];
for (let key = 0; key < KEYS; key++) {
  keyTimes.push(await time(() => (app.press("x"), app.prints(/x/))));
  await Bun.sleep(20);
}
// The runtime collects its garbage when it first falls idle.
await Bun.sleep(IDLE_MS);
const before = app.cpuMs;
await Bun.sleep(IDLE_MS);

console.log();
printTable(
  [`phi, ${MESSAGES} messages`, "ms"],
  [
    ["Resume", resumeMs],
    ["Key to echo, median", median(keyTimes)],
    ["Key to echo, 99th percentile", keyTimes.toSorted((a, b) => a - b)[Math.floor(0.99 * KEYS)] ?? NaN],
    [`CPU in ${IDLE_MS / 1000} idle seconds`, app.cpuMs - before],
  ],
);
