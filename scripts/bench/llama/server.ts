import { availableParallelism } from "node:os";
import { join } from "node:path";
import { MODEL, serverProgram, weights } from "./install.ts";

export const CONTEXT_TOKENS = 16_384;
/** On average: the slots share one cache, as only then are all their requests decoded together. */
const TOKENS_A_SLOT = 5120;
/** Bounds a reply that goes round in circles, at a few tokens a second. */
export const REPLY_TOKENS = 512;

function freePort(): number {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** llama.cpp's server on loopback. It decodes greedily, for `slots` requests at once. */
export async function startLlama(slots: number = 1): Promise<{ url: string } & AsyncDisposable> {
  const flags = {
    model: weights(),
    alias: MODEL,
    "chat-template-file": join(import.meta.dir, "tools.jinja"),
    host: "127.0.0.1",
    port: freePort(),
    "ctx-size": Math.max(CONTEXT_TOKENS, TOKENS_A_SLOT * slots),
    "kv-unified-per-slot": CONTEXT_TOKENS,
    predict: REPLY_TOKENS,
    parallel: slots,
    "cache-ram": 0,
    threads: process.env.PHI_LIVE_THREADS ?? availableParallelism(),
    temp: 0,
    verbosity: 1,
  };
  const argv = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const child = Bun.spawn([serverProgram(), "--kv-unified", ...argv], { env: {}, stdout: "ignore", stderr: "inherit" });
  const url = `http://${flags.host}:${flags.port}`;
  // It answers 503 until the model is loaded.
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null) throw new Error(`llama-server exited with ${child.exitCode}.`);
    await Bun.sleep(500);
  }
  return {
    url,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}
