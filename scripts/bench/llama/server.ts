import { join } from "node:path";
import { fromConda, installed } from "../../scripts/bench/install.ts";
import { until } from "../support/wait.ts";

export const MODEL = "SmolLM2-1.7B-Instruct";
const LOAD_TIMEOUT_MS = 120_000;

/** The first call downloads 3.4 GB and keeps 1.8 GB. */
function weights(): string {
  const python = join(fromConda("gguf", "0.17.1", "huggingface_hub"), "python");
  const convert = join(import.meta.dir, "convert.py");
  const file = (dir: string): string => join(dir, "model.gguf");
  return file(installed(MODEL, (dir) => [python, convert, `HuggingFaceTB/${MODEL}`, file(dir)]));
}

function freePort(): number {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** llama.cpp's server on loopback, decoding greedily so that a run can be repeated. */
export async function startLlama(): Promise<{ url: string } & AsyncDisposable> {
  const program = join(fromConda("llama.cpp", "9222"), "llama-server");
  const flags = {
    model: weights(),
    alias: MODEL,
    "chat-template-file": join(import.meta.dir, "tools.jinja"),
    host: "127.0.0.1",
    port: freePort(),
    "ctx-size": 8192,
    parallel: 1,
    threads: process.env.PHI_LIVE_THREADS ?? 1,
    temp: 0,
    verbosity: 1,
  };
  const argv = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const child = Bun.spawn([program, ...argv], { env: {}, stdout: "ignore", stderr: "inherit" });
  const url = `http://${flags.host}:${flags.port}`;
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await child.exited;
  };
  const isReady = async (): Promise<boolean> => {
    if (child.exitCode !== null) throw new Error(`llama-server exited with ${child.exitCode}`);
    return (await fetch(`${url}/health`).catch(() => undefined))?.ok ?? false;
  };
  try {
    await until(isReady, LOAD_TIMEOUT_MS);
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, [Symbol.asyncDispose]: stop };
}
