import { lstatSync, lutimesSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { once } from "./async.ts";
import { errorCode, orUndefined } from "./errors.ts";
import { processStat, sendSignal } from "./process.ts";

const HEARTBEAT_MS = 1000;
/** A holder on another machine, or in another container, counts as dead after this long without a heartbeat. */
const SILENCE_MS = 4000;
const POLL_MS = 25;

/** Undefined for a process that has ended. */
function startTimeOf(pid: number): string | undefined {
  if (process.platform !== "linux") return sendSignal(pid, 0) ? "" : undefined;
  const stat = processStat(pid);
  return stat && !stat.zombie ? String(stat.startTime) : undefined;
}

const pidNamespace = once(() => hostname() + (orUndefined(() => readlinkSync("/proc/self/ns/pid")) ?? ""));
const signature = once(() => `${process.pid} ${startTimeOf(process.pid)} ${pidNamespace()}`);

function isAbandoned(path: string, holder: string): boolean {
  const [pid, startTime, where] = holder.split(" ");
  if (where === pidNamespace() && startTime !== "undefined") return startTimeOf(Number(pid)) !== startTime;
  return Date.now() - (lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) > SILENCE_MS;
}

/** The lock is a symlink that names its holder, since one system call both makes it and fills it. */
function claim(path: string): boolean {
  try {
    symlinkSync(signature(), path);
    return true;
  } catch (error) {
    // The holder may have removed the folder as it left.
    if (errorCode(error) === "ENOENT") return false;
    if (errorCode(error) !== "EEXIST") throw error;
  }
  const isFree = (): boolean => isAbandoned(path, orUndefined(() => readlinkSync(path)) ?? "");
  // Breaking a lock takes a lock of its own, or the slower of two breakers would remove the other's new one.
  const guard = `${path}+`;
  if (!isFree() || !claim(guard)) return false;
  const broken = isFree();
  if (broken) rmSync(path, { force: true });
  rmSync(guard);
  return broken && claim(path);
}

/** Takes the lock at `path` if it is free or its holder has died. */
export function tryLock(path: string): Disposable | undefined {
  if (!claim(path)) return undefined;
  const heartbeat = setInterval(
    () => orUndefined(() => lutimesSync(path, new Date(), new Date())),
    HEARTBEAT_MS,
  ).unref();
  return {
    [Symbol.dispose](): void {
      clearInterval(heartbeat);
      orUndefined(() => readlinkSync(path) === signature() && rmSync(path));
    },
  };
}

/** As `tryLock`, but waits up to `waitMs` for the holder. It makes the lock's folder, which a holder may remove. */
export async function waitForLock(path: string, waitMs: number, folderMode?: number): Promise<Disposable | undefined> {
  for (const deadline = Date.now() + waitMs; ; await Bun.sleep(POLL_MS)) {
    mkdirSync(dirname(path), { recursive: true, mode: folderMode });
    const lock = tryLock(path);
    if (lock || Date.now() >= deadline) return lock;
  }
}
