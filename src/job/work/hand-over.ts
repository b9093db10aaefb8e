import { mkdirSync, writeFileSync } from "node:fs";
import { writeFile } from "../../workspace/files.ts";
import { dirname, join } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { isBuildOutput } from "../../changes/ignored-files.ts";
import { applyMerge, merge, workIn } from "../../changes/work.ts";
import { headAt } from "../../git/provenance.ts";
import { listPaths } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { type JobResult, withLateFailure } from "../result.ts";
import { sparePatchPath } from "./prune.ts";
import type { StateRecord } from "./saved-state.ts";
import type { WorkSetup } from "./tracked-run.ts";
import type { Snapshot } from "./tracker.ts";

const MAX_LEFT_OUT = 100;

/** Writes a copy's work into the checkout, whole or not at all. Returns the files that the user has changed meanwhile. */
async function applyToCheckout(
  { state, job }: WorkSetup,
  { work, withheld, converted }: Snapshot,
  record: StateRecord,
): Promise<string[]> {
  const [checkout, scratch] = [
    new Folder(record.root),
    (name: string): Folder => new Folder(join(state.running, name)),
  ];
  const paths = work.paths.filter((path) => !withheld.has(path));
  const saved = workIn(state.saved, paths);
  for (const path of converted.files()) saved.after.copyFrom(converted, path);
  const merged = await merge(saved, checkout, scratch("merged"));
  if (merged.conflicts.length > 0) return merged.conflicts;
  applyMerge(merged, checkout, scratch("replaced"));
  const { commit: head } = await headAt(record.root, job.environment.env);
  state.update({ ...record, inCopy: false, paths, ignored: [], head });
  return [];
}

/** Gives the user a run's saved work: as a patch, and in the checkout if a copy was only a means to an end. */
export async function handOver(setup: WorkSetup, snapshot: Snapshot, result: JobResult): Promise<Partial<JobResult>> {
  const {
    job: { settings, environment, origin, role },
    state,
    privateCopy,
    isThrowaway,
    safety,
  } = setup;
  const [record, bytes, { withheld }] = [state.read()!, await snapshot.bytes, snapshot];
  if (record.inCopy) writeFileSync(state.patch, bytes);
  const isTheJobs = (await role?.settle(result)) ?? true;
  const applies = privateCopy !== undefined && !isThrowaway && isTheJobs && result.exitCode === 0;
  const conflicts = applies ? await applyToCheckout(setup, snapshot, record) : [];

  const needsSpare = privateCopy && bytes.length > 0 && !(applies && conflicts.length === 0) && !(origin && isTheJobs);
  const patch = (isTheJobs && settings.patch) || (needsSpare ? sparePatchPath(environment.env, state.id) : undefined);
  if (patch) {
    if (patch !== settings.patch) mkdirSync(dirname(patch), { recursive: true, mode: 0o700 });
    await writeFile("/", patch, bytes);
    environment.notice({
      level: "info",
      message: `Wrote a patch of ${plural(record.paths.length - withheld.size, "file")} to ${patch}`,
    });
  }
  for (const [reason, paths] of Map.groupBy(withheld.keys(), (path) => withheld.get(path))) {
    environment.notice({
      level: "warning",
      message: safety.mask(`Left out of the patch, as ${reason}: ${listPaths(paths)}`),
    });
  }
  const leftOut = [...withheld.keys(), ...record.ignored.filter((path) => !isBuildOutput(path))].slice(0, MAX_LEFT_OUT);
  const facts = {
    patch,
    ...(leftOut.length > 0 && { leftOut }),
    ...(record.commits.length > 0 && { commits: record.commits }),
  };
  if (conflicts.length === 0) return facts;
  const message = `${listPaths(conflicts)} changed in the checkout meanwhile, so nothing was written there. The work is in ${patch}`;
  const { exitCode, outcome, stopReason, error } = withLateFailure(result, { kind: "conflict", message });
  return { ...facts, exitCode, outcome, stopReason, error };
}
