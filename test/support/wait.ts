import { readdirSync, readFileSync } from "node:fs";

/** Polls until `probe` gives something truthy, and returns it. */
export async function until<Value>(probe: () => Value, timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${probe.toString()}`);
    await Bun.sleep(10);
  }
}

/** A zombie counts as ended: in a container, nothing may be there to reap it. */
export function isRunning(pid: number) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** A long `sleep` that can be found from outside a sandbox, in which process ids differ. */
export function sleeper() {
  const seconds = `300.${crypto.getRandomValues(new Uint32Array(1))[0]}`;
  const isIt = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, pids: () => readdirSync("/proc").filter(isIt).map(Number) };
}
