import { Folder, parentsOf } from "../../changes/folder.ts";
import { isCache } from "../../changes/ignored-files.ts";
import type { Patch } from "../../changes/patch.ts";
import { ASIDE_FOLDER, setAside } from "../../changes/set-aside.ts";
import { outermost } from "../../changes/survey.ts";
import { namesIn } from "../../util/paths.ts";
import type { Tracker } from "./tracker.ts";

/** A tree that has been made what the patch makes of the start. Disposing of it puts everything back. */
export interface Received extends Disposable {
  /** What the tree had that the patch lacks, each with the reason. */
  leftOut: Map<string, string>;
}

/** Takes paths out of the job's tree, or puts others in their place, until this is disposed of. */
export function standIn(tracker: Tracker, paths: ReadonlyMap<string, Folder | undefined>): Disposable {
  const { tree } = tracker.baseline;
  const aside = tree.stat(".git")?.isDirectory() ? new Folder(tree.locate(ASIDE_FOLDER)) : tracker.scratch();
  return setAside(tree, aside, paths);
}

/** The changes that the patch does not carry, each with the reason. */
async function leftOutOf(
  tracker: Tracker,
  { withheld }: Patch,
  surveyed: readonly string[],
): Promise<Map<string, string>> {
  const { tree, backups } = tracker.baseline;
  const { paths, ignored, byproducts } = await tracker.inspect();
  const leftOut = new Map(withheld);
  const delivered = paths.filter((path) => !leftOut.has(path));
  const needed = new Set([...delivered, ...delivered.filter((path) => tree.file(path)).flatMap(parentsOf)]);
  // For a file with a backup, the scan has compared the content.
  for (const path of [
    ...ignored,
    ...byproducts,
    ...tracker.inherited,
    ...surveyed.filter((each) => !backups.records.has(each)),
  ]) {
    const isAsAtStart = tracker.byproducts.isOfFirstCheck(path) && !surveyed.includes(path);
    if (needed.has(path) || leftOut.has(path) || isAsAtStart || tracker.holdsPhis(path)) continue;
    const isEmptyFolder = tree.stat(path)?.isDirectory() && namesIn(tree.locate(path)).length === 0;
    const reason = byproducts.includes(path) ? "the check wrote it" : "git ignores it";
    leftOut.set(path, isEmptyFolder ? "it is an empty folder" : reason);
  }
  return leftOut;
}

/**
 * Takes out of the tree, for a check, all that would not be there on another machine: what the model did to ignored
 * files, to the temporary folder, and to the parts of a file that git does not store. `added` are further files to put in.
 */
export async function asReceived(
  tracker: Tracker,
  tempDir: string,
  added: ReadonlyMap<string, Folder> = new Map(),
): Promise<Received> {
  const { baseline, untracked } = tracker;
  const { backups } = baseline;
  const [patch, surveyed] = await Promise.all([tracker.snapshot(), untracked.changed()]);
  const leftOut = await leftOutOf(tracker, patch, surveyed.untracked);

  const standIns = new Map<string, Folder | undefined>(patch.converted.files().map((path) => [path, patch.converted]));
  for (const path of leftOut.keys()) {
    // A file whose earlier content is not to be had is left out: a build makes it again, and an edit cannot pass.
    const isKnown =
      backups.holds(path) || backups.recover(path, untracked.signatureAtStart(path) || "none", { isIgnored: true });
    standIns.set(path, isKnown ? backups.folder : undefined);
  }
  const unrecorded = (await tracker.packages?.unrecorded(patch.work.paths)) ?? [];
  for (const path of unrecorded) {
    leftOut.set(path, "it was installed, but no list of the project's dependencies has it in that version");
    standIns.set(path, undefined);
  }
  using undo = new DisposableStack();
  undo.use(untracked.lend(unrecorded));
  undo.use(standIn(tracker, new Map([...standIns, ...added])));
  undo.use(setAside(new Folder(tempDir), tracker.scratch(), new Map(surveyed.temp.map((path) => [path, undefined]))));

  const named = outermost(leftOut.keys()).filter((path) => !isCache(path));
  // The files that hold long output are phi's own.
  const inTemp = surveyed.temp.filter((path) => !/^output-\w+\.txt$/.test(path));
  const reasons = [
    ...named.map((path) => [path, leftOut.get(path)!] as const),
    ...inTemp.map(
      (path) =>
        [path.replace(/^(\.tmp\/)?/, (tmp) => (tmp ? "/tmp/" : "$TMPDIR/")), "it is outside the project"] as const,
    ),
  ];
  return Object.assign(undo.move(), { leftOut: new Map(reasons) });
}
