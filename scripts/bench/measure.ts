import { readdirSync, readFileSync } from "node:fs";
import { orUndefined } from "../../src/util/errors.ts";
import type { Awaitable } from "../../src/util/types.ts";

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** Milliseconds that `work` takes. */
export async function time(work: () => Awaitable<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median figure of each contender. They take turns, so that a change in the machine's load hits all alike. */
export async function medians<T>(
  contenders: readonly T[],
  runs: number,
  measure: (contender: T) => Awaitable<number>,
): Promise<number[]> {
  const samples = contenders.map((contender) => ({ contender, figures: [] as number[] }));
  for (let run = 0; run < runs; run++) {
    for (const { contender, figures } of samples) figures.push(await measure(contender));
  }
  return samples.map(({ figures }) => median(figures));
}

/** Of a process and its descendants. Pages that processes share count once. */
export function proportionalMb(pid: number | string): number {
  const read = (path: string): string => orUndefined(() => readFileSync(`/proc/${pid}/${path}`, "utf8")) ?? "";
  const threads = orUndefined(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => read(`task/${thread}/children`).match(/\d+/g) ?? []);
  const own = Number(/^Pss:\s+(\d+)/m.exec(read("smaps_rollup"))?.[1] ?? 0) / 1024;
  return children.reduce((sum, child) => sum + proportionalMb(child), own);
}

/** The value of `--runs`. */
export function runsFrom(text: string | undefined): number | undefined {
  if (text && !/^[1-9]\d*$/.test(text)) throw new Error("--runs takes a whole number from 1.");
  return text ? Number(text) : undefined;
}
