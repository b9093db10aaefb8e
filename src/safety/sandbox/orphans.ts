import { allProcesses, type ProcessStat, sendSignal } from "../../util/process.ts";
import { systemCall } from "../../workspace/kernel.ts";

const [P_ALL, P_PID] = [0, 1];
const [WNOHANG, WEXITED, WNOWAIT] = [1, 4, 0x100_0000];
const PID_IN_SIGINFO = 4;
const REAP_EVERY_MS = 50;
const KILL_FOR_MS = 2000;

const info = new Int32Array(32);

/** The id of a child that has ended, 0 if none has, or -1 if there are no children. */
function wait(flags: number, pid?: number): number {
  info.fill(0);
  const failed = systemCall("waitid", pid ? P_PID : P_ALL, pid ?? 0, info, WEXITED | WNOHANG | flags) < 0;
  return failed ? -1 : (info[PID_IN_SIGINFO] ?? 0);
}

function children(): ProcessStat[] {
  return allProcesses().filter(({ parent }) => parent === process.pid);
}

/** The helper inherits every process whose parent ends, so anything left in the sandbox makes this true. */
export function hasChildren(): boolean {
  return wait(WNOWAIT) >= 0;
}

/** Only for when Bun is waiting for no child of its own. */
export function reapAll(): void {
  while (wait(0) > 0);
}

/** Reaps orphans, as init would. Bun reaps its own children at once, so a zombie that lasts a round is an orphan. */
export function keepReaping(): void {
  let seen = new Set<number>();
  setInterval(() => {
    const dead = new Set(wait(WNOWAIT) > 0 ? children().flatMap(({ pid, zombie }) => (zombie ? pid : [])) : []);
    for (const pid of dead.intersection(seen)) wait(0, pid);
    seen = dead.difference(seen);
  }, REAP_EVERY_MS).unref();
}

/** Kills what hid from the shell's own bookkeeping. Each round hands the helper the children of those it killed. */
export async function killOrphans(): Promise<void> {
  const deadline = performance.now() + KILL_FOR_MS;
  while (hasChildren() && performance.now() < deadline) {
    for (const { pid } of children()) sendSignal(pid, "SIGKILL");
    await Bun.sleep(5);
  }
}
