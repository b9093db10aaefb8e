import { readFileSync } from "node:fs";
import { orUndefined } from "./errors.ts";
import { namesIn } from "./paths.ts";

export interface ProcessStat {
  pid: number;
  parent: number;
  group: number;
  session: number;
  /** In clock ticks since boot. It tells a process from an earlier one with the same id. */
  startTime: number;
  zombie: boolean;
}

/** A negative `target` is a process group. False if nothing was there to take the signal. */
export function sendSignal(target: number, signal: NodeJS.Signals | 0): boolean {
  return orUndefined(() => process.kill(target, signal)) ?? false;
}

/** Undefined if the process has gone or is another user's, and on any system but Linux. */
export function procFile(pid: number | string, file: string): string | undefined {
  return orUndefined(() => readFileSync(`/proc/${pid}/${file}`, "latin1"));
}

export function processStat(pid: number | string): ProcessStat | undefined {
  const stat = procFile(pid, "stat");
  if (!stat) return undefined;
  // The program's name, in brackets, may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [, parent = 0, group = 0, session = 0] = fields.map(Number);
  return {
    pid: Number.parseInt(stat),
    parent,
    group,
    session,
    startTime: Number(fields[19]),
    zombie: fields[0] === "Z",
  };
}

export function allProcesses(): ProcessStat[] {
  return namesIn("/proc").flatMap((name) => (/^\d/.test(name) && processStat(name)) || []);
}
