import { mkdtempSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { Folder } from "../../changes/folder.ts";
import { copyTree, PrivateCopy } from "../../copy/private-copy.ts";
import { redirected, redirectEnv } from "../../copy/redirect.ts";
import type { Checkout } from "../../git/checkout.ts";
import type { SafetyOptions } from "../../safety/index.ts";
import { givenWith } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import { isWithin, realPath, statOf } from "../../util/paths.ts";
import { removeLargeTree, removeTree } from "../../util/remove.ts";
import type { CopySetup, WorkingCopy } from "../working-copy.ts";
import { hideFiles } from "./hidden.ts";
import type { SavedState } from "./saved-state.ts";

/** Where a job works, and how its commands get there. */
export interface CopyPlace extends Pick<WorkingCopy, "privateCopy" | "hidden" | "localize"> {
  place: Partial<SafetyOptions> & { cwd: string };
}

function placeIn(copy: PrivateCopy, { settings, environment, origin }: CopySetup): CopyPlace {
  const { source, pathRules, tree } = copy;
  const [{ root, namespace }, folder] = [copy.place, origin?.folder ?? source.prefix];
  const cwd = realPath(resolve(root, folder), namespace?.root);
  // A repository can hold a symlink to anywhere.
  if (!isWithin(cwd, root) || !statOf(tree.locate(relative(root, cwd)) + "/.")) {
    throw new UsageError(`${folder} is no folder of ${origin?.commit ?? source.root}.`);
  }
  if (namespace) return { place: { cwd, namespace, pathRules } };
  const commands = givenWith("runsCommand", environment.table, settings).map(({ value }) => String(value));
  const env = redirectEnv(environment.env, source.root, root, commands);
  return { place: { cwd, env, pathRules }, localize: (command) => redirected(command, source.root, root) };
}

/** A try starts with the packages and caches that its base has, and shares no file with the others. */
export async function copyOfTemp({
  role,
  resources,
  environment: { env },
  settings: { cwd },
  signal,
}: CopySetup): Promise<string | undefined> {
  if (!role) return undefined;
  const folder = realPath(mkdtempSync(join(tempRoot(env), "phi-")));
  resources.defer(() => removeLargeTree(folder));
  await copyTree(role.base.safety.workspace.tempDir(), folder, [], { cwd, env, signal });
  return folder;
}

/** Makes the job's private copy, of the checkout or of the copy that all tries start from. */
export async function openCopy(job: CopySetup, source: Checkout, state: SavedState): Promise<CopyPlace> {
  const { settings, environment, signal, resources, origin, role } = job;
  const [base, hides] = [role?.base.copy, settings.hide.length > 0];
  if (hides && environment.person) throw new UsageError("--hide is for a job, not for a conversation.");
  if (hides && settings.mode === "full") {
    throw new UsageError("--hide cannot keep files from a model in --mode full, where no sandbox holds it.");
  }
  const options = { signal, commit: origin?.commit, parent: origin?.parent };
  const privateCopy = resources.use(await (base?.privateCopy?.fork(options) ?? PrivateCopy.open(source, options)));
  const where = { ...placeIn(privateCopy, job), privateCopy, hidden: base?.hidden };
  if (base || !hides) return where;
  const folder = new Folder(join(state.folder, "hidden"));
  resources.defer(() => removeTree(folder.path));
  const patternBase = { cwd: settings.cwd, prefix: relative(privateCopy.place.root, where.place.cwd) };
  return { ...where, hidden: await hideFiles(privateCopy, settings.hide, patternBase, folder) };
}
