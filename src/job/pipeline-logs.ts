import { readlinkSync, statSync } from "node:fs";
import { orUndefined } from "../util/errors.ts";
import { namesIn, statOf } from "../util/paths.ts";
import { allProcesses, type ProcessStat } from "../util/process.ts";

const OPEN_FOR_WRITING = 0o200;

function targetOf(link: string): string | undefined {
  return orUndefined(() => readlinkSync(link));
}

/** The files and pipes that a process has open for writing. */
function outputsOf({ pid }: ProcessStat): string[] {
  const links = namesIn(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  return links.flatMap((link) => ((statOf(link)?.mode ?? 0) & OPEN_FOR_WRITING ? (targetOf(link) ?? []) : []));
}

/** The files that the rest of a pipeline, such as `| tee log`, writes from these outputs. Only Linux can tell. */
export function filesDownstream(outputs: readonly string[]): string[] {
  const stats = outputs.flatMap((path) => orUndefined(() => statSync(path)) ?? []);
  const reached = new Set(stats.filter((one) => one.isFIFO()).map(({ ino }) => `pipe:[${ino}]`));
  if (reached.size === 0) return [];
  const readers = Map.groupBy(allProcesses(), ({ pid }) => targetOf(`/proc/${pid}/fd/0`));
  for (const output of reached) {
    if (!output.startsWith("pipe:")) continue;
    for (const further of (readers.get(output) ?? []).flatMap(outputsOf)) reached.add(further);
  }
  return [...reached].filter((output) => output.startsWith("/"));
}
