import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { $ } from "bun";
import { isObject, parseObject } from "../../../src/util/types.ts";
import { type Agent, PEERS, phi } from "../agents.ts";
import { MODEL } from "../llama/install.ts";
import { CONTEXT_TOKENS, REPLY_TOKENS } from "../llama/server.ts";
import { stage } from "../run-agent.ts";
import { CHECK, type Task } from "./tasks.ts";

export const MAX_TURNS = 8;

export interface Outcome {
  solved: boolean;
  turns: number;
  /** Of all requests, cached or not. */
  inputTokens: number;
  outputTokens: number;
  /** Null if it had to be stopped at the limit on turns. */
  exitCode: number | null;
}

export interface Contestant extends Agent {
  hasSandbox?: boolean;
}

/** Both agents with their defaults, but for timeouts that a slow model would reach. The prompt is added to `argv`. */
export function contestants(binary?: string): Record<string, Contestant> {
  const own = phi(binary);
  const pi = PEERS.pi();
  const patience = ["--timeout", "12h", "--idle-timeout", "2h"];
  const model = { id: MODEL, contextWindow: CONTEXT_TOKENS, maxTokens: REPLY_TOKENS };
  return {
    phi: {
      name: "phi --verify",
      hasSandbox: true,
      argv: [
        ...own.argv.slice(0, 3),
        "--verify",
        CHECK,
        "--protect",
        "check.py",
        "--max-turns",
        `${MAX_TURNS}`,
        ...patience,
      ],
      env: (url) => ({ PHI_MODEL: `llamacpp/${MODEL}`, PHI_BASE_URL: `${url}/v1` }),
    },
    pi: {
      name: pi.name,
      argv: [...pi.argv.slice(0, 2), "-p", "--mode", "json", "--model", `local/${MODEL}`],
      env: () => ({ PI_OFFLINE: "1" }),
      files: (url) => ({
        ".pi/agent/models.json": JSON.stringify({
          providers: { local: { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [model] } },
        }),
        // Its compaction keeps 16,384 tokens free, which is this model's whole window.
        ".pi/agent/settings.json": JSON.stringify({ httpIdleTimeoutMs: 0, compaction: { enabled: false } }),
      }),
    },
  };
}

/** A real model decides what runs here, and pi has no sandbox of its own. Only `dir` can be written. */
function confined(argv: readonly string[], dir: string): string[] {
  const mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", dir, dir];
  return ["bwrap", "--unshare-pid", "--die-with-parent", ...mounts, ...argv];
}

/** Runs an agent on a task, saves its events in `log`, and judges what it left. */
export async function attempt(
  agent: Contestant,
  task: Task,
  { url, log }: { url: string; log: string },
): Promise<Outcome> {
  using staged = await stage(agent, url);
  const { dir, cwd, env } = staged;
  const writeCheck = (): Promise<number> => Bun.write(join(cwd, "check.py"), `${task.check}\n`);
  for (const [path, text] of Object.entries(task.files)) await Bun.write(join(cwd, path), text);
  await writeCheck();
  await $`git init -qb main && git add -A && git -c user.name=Bench -c user.email=bench@example.com commit -qm start`
    .cwd(cwd)
    .env(env);

  // Both are told of the check. Only phi is also made to pass it.
  const prompt = `${task.prompt} Afterwards \`${CHECK}\` must pass.`;
  const argv = [...agent.argv, prompt];
  const child = Bun.spawn(agent.hasSandbox ? argv : confined(argv, dir), {
    cwd,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const spent = { turns: 0, inputTokens: 0, outputTokens: 0 };
  const events: string[] = [];
  let stopped = false;
  // The two agents' events have the same names and fields, as far as these go.
  for await (const line of createInterface(Readable.from(child.stdout))) {
    const { type, message } = parseObject(line) ?? {};
    if (type !== "message_update") events.push(line);
    if (type === "turn_start" && spent.turns === MAX_TURNS) {
      stopped = true;
      child.kill("SIGKILL");
    }
    if (type !== "message_end" || !isObject(message) || message.role !== "assistant" || stopped) continue;
    const { input = 0, cacheRead = 0, output = 0 } = (message.usage ?? {}) as Record<string, number>;
    spent.turns++;
    spent.inputTokens += input + cacheRead;
    spent.outputTokens += output;
  }
  const exitCode = await child.exited;
  await Bun.write(log, events.join("\n"));
  if (spent.outputTokens === 0) throw new Error(`${agent.name} got no reply from the model. Its events are in ${log}.`);

  rmSync(join(cwd, "check.py"), { force: true });
  await writeCheck();
  const { success } = Bun.spawnSync(confined(["sh", "-c", CHECK], dir), { cwd, env, timeout: 60_000 });
  return { solved: success, ...spent, exitCode: stopped ? null : exitCode };
}
