import { expect, test } from "bun:test";
import { networkInterfaces } from "node:os";
import { scratch } from "./scratch.ts";

const MARKER = "PHI_TEST_LOOPBACK_ONLY";
const PASSED_ON = ["PATH", "PHI_BINARY"];
const TIMEOUT_MS = 240_000;

/**
 * For tests of programs that could ask a host of their own accord. They are defined only in a second process, which
 * runs the test `file` again in a network that has loopback alone, with a cleared environment. `install` runs before
 * that, while there is still a network. Needs Linux, `unshare` and `ip`.
 */
export function withLoopbackOnly(file: string, defineTests: () => void, install?: () => Promise<unknown>) {
  if (process.env[MARKER]) {
    if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("The network has more than loopback.");
    return defineTests();
  }
  const run = async () => {
    await install?.();
    using home = scratch();
    const env = { ...Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]])), HOME: home.dir };
    const tests = [process.execPath, "test", "--timeout", String(TIMEOUT_MS), file];
    const child = Bun.spawn(
      ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...tests],
      { env: { ...env, [MARKER]: "1" }, stdio: ["ignore", "ignore", "pipe"] },
    );
    const [report, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
    expect(exitCode, report).toBe(0);
    expect(report).toMatch(/ [1-9]\d* pass/);
  };
  test("its tests pass in a network that has loopback alone", run, 2 * TIMEOUT_MS);
}
