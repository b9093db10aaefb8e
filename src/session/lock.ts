import { lstatSync, lutimesSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { once } from "../core/async.ts";
import { errorCode } from "../core/errors.ts";

const HEARTBEAT_MS = 1000;
/** A holder on another machine, or in another container, counts as dead after this long without a heartbeat. */
const SILENCE_MS = 4000;

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Tells a running process from an earlier one with its pid. Undefined for one that has ended. */
function birthOf(pid: number): string | undefined {
  if (process.platform !== "linux") return attempt(() => process.kill(pid, 0)) && "";
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields?.[0] === "Z" ? undefined : fields?.[19];
}

/** Where this process's pid has its meaning. */
const place = once(() => hostname() + (attempt(() => readlinkSync("/proc/self/ns/pid")) ?? ""));
const signature = once(() => `${process.pid} ${birthOf(process.pid)} ${place()}`);

function isAbandoned(path: string, holder: string): boolean {
  const [pid, birth, where] = holder.split(" ");
  if (where === place() && birth !== "undefined") return birthOf(Number(pid)) !== birth;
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
  const isFree = (): boolean => isAbandoned(path, attempt(() => readlinkSync(path)) ?? "");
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
  const heartbeat = setInterval(() => attempt(() => lutimesSync(path, new Date(), new Date())), HEARTBEAT_MS).unref();
  return {
    [Symbol.dispose](): void {
      clearInterval(heartbeat);
      attempt(() => readlinkSync(path) === signature() && rmSync(path));
    },
  };
}
