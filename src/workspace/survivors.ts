import { allProcesses, processStat, procFile, sendSignal } from "../util/process.ts";

/** Set for each command and inherited by what it starts, so that a daemon which left the session is still known. */
export const MARK_VARIABLE = "PHI_COMMAND_ID";

const TERM_GRACE_MS = 500;
const KILL_GRACE_MS = 250;
const CHECK_EVERY_MS = 10;

/** The processes that one or more commands started. */
export interface Family {
  /** The shells' ids. Each shell leads a session and a process group of that number. */
  leaders: readonly number[];
  /** What the value of `MARK_VARIABLE` starts with. */
  mark: string;
}

/** Asks the processes to end, and kills those that do not. */
export async function endFamily(family: Family): Promise<void> {
  if (await signalAndWait(family, "SIGTERM", TERM_GRACE_MS)) return;
  await signalAndWait(family, "SIGKILL", KILL_GRACE_MS);
}

export function groupExists(leader: number): boolean {
  return sendSignal(-leader, 0);
}

async function signalAndWait(family: Family, signal: NodeJS.Signals, graceMs: number): Promise<boolean> {
  const deadline = performance.now() + graceMs;
  const signalled = new Set<number>();
  for (let targets = targetsOf(family); targets.size > 0; targets = targetsOf(family)) {
    if (performance.now() > deadline && signalled.size > 0) return false;
    for (const target of targets.difference(signalled)) {
      sendSignal(target, signal);
      signalled.add(target);
    }
    await Bun.sleep(CHECK_EVERY_MS);
  }
  return true;
}

/** What is still running, as arguments for `kill`. Without Linux's /proc, only the shells' own groups are found. */
function targetsOf({ leaders, mark }: Family): Set<number> {
  const self = processStat("self");
  if (self?.pid !== process.pid) return new Set(leaders.filter(groupExists).map((leader) => -leader));

  const targets = new Set<number>();
  for (const { pid, group, session, zombie, startTime } of allProcesses()) {
    if (zombie || startTime < self.startTime) continue;
    if (leaders.includes(session)) targets.add(-group);
    else if (procFile(pid, "environ")?.includes(`${MARK_VARIABLE}=${mark}`)) targets.add(pid);
  }
  return targets;
}
