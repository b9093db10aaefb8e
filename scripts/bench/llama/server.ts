import { availableParallelism } from "node:os";
import { join } from "node:path";
import { MODEL, serverProgram, weights } from "./install.ts";

export const CONTEXT_TOKENS = 16_384;
/** Bounds a reply that goes round in circles, at a few tokens a second. */
export const REPLY_TOKENS = 512;

function freePort(): number {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** llama.cpp's server on loopback. It decodes greedily, and keeps the prompts that it has worked through. */
export async function startLlama(): Promise<{ url: string } & AsyncDisposable> {
  const flags = {
    model: weights(),
    alias: MODEL,
    "chat-template-file": join(import.meta.dir, "tools.jinja"),
    host: "127.0.0.1",
    port: freePort(),
    "ctx-size": CONTEXT_TOKENS,
    predict: REPLY_TOKENS,
    parallel: 1,
    threads: process.env.PHI_LIVE_THREADS ?? availableParallelism(),
    temp: 0,
    // Calls repeat much earlier text, and checking a guess at it is faster than generating it.
    "spec-type": "ngram-simple",
    "spec-ngram-simple-size-n": 4,
    "spec-ngram-simple-size-m": 8,
    verbosity: 1,
  };
  const argv = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const child = Bun.spawn([serverProgram(), ...argv], { env: {}, stdout: "ignore", stderr: "inherit" });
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
