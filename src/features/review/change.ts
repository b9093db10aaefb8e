import { join } from "node:path";
import type { Checkout } from "../../git/checkout.ts";
import { type FileDiff, parseDiff } from "../../git/diff.ts";
import { AGENT_SETTINGS } from "../../safety/permissions/filesystem-policy.ts";
import { PermissionRules } from "../../safety/permissions/permission-rules.ts";
import type { Settings } from "../../settings/index.ts";
import { tempRoot } from "../../util/folders.ts";
import { statOf } from "../../util/paths.ts";
import { decodeText } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";
import type { Base } from "./base.ts";

/** Against the user's own settings, so that the hunks are those that a forge shows. */
const DIFF = [
  "diff",
  "--no-color",
  "--no-relative",
  "--src-prefix=a/",
  "--dst-prefix=b/",
  "--find-renames",
  "--unified=3",
  "--inter-hunk-context=0",
];

export interface Skipped {
  path: string;
  reason: string;
}

/** What a review is of: the tracked files as they are now, against the base. */
export interface Change {
  files: FileDiff[];
  skipped: Skipped[];
}

export async function readChange(checkout: Checkout, base: Base, exclude: readonly string[]): Promise<Change> {
  const diff = async (...more: string[]): Promise<FileDiff[]> =>
    parseDiff(decodeText(await checkout.bytes([...DIFF, base.commit, ...more], { env: base.env })));
  const isExcluded = (path: string): boolean =>
    exclude.some((pattern) =>
      new Bun.Glob(`${pattern.includes("/") ? "" : "**/"}${pattern.replace(/^\.?\/|\/$/g, "")}{,/**}`).match(path),
    );

  const files: FileDiff[] = [];
  const skipped: Skipped[] = [];
  for (const file of await diff("--")) {
    const { path, oldPath, binary, status } = file;
    if (isExcluded(path)) skipped.push({ path, reason: "excluded" });
    else if (!binary || status === "deleted") files.push(file);
    // A change can mark its own files as binary in .gitattributes.
    else if (await isText(join(checkout.root, path))) {
      files.push(...(await diff("--text", "--", `:(literal)${path}`, `:(literal)${oldPath}`)));
    } else skipped.push({ path, reason: "binary" });
  }
  return { files, skipped };
}

/** Leaves out the files that a rule keeps the model from reading. */
export function withoutDenied({ files, skipped }: Change, settings: Settings, env: Env): Change {
  // Otherwise a change could add a rule that hides its own files.
  const editsRules = files.some(({ path }) => AGENT_SETTINGS.some((name) => `/${path}`.endsWith(`/${name}`)));
  const { cwd, deny, inheritedDeny } = settings;
  const rules = new PermissionRules({
    ...{ cwd, env, deny, inheritedDeny: editsRules ? [] : inheritedDeny },
    ...{ mode: "full", tempDir: () => tempRoot(env), confines: () => false },
  });
  const isDenied = (path: string): boolean => rules.judgeFile({ kind: "read", path }, "read").status === "denied";
  const denied = files.filter(({ path, oldPath }) => isDenied(path) || isDenied(oldPath));
  return {
    files: files.filter((file) => !denied.includes(file)),
    skipped: [...skipped, ...denied.map(({ path }) => ({ path, reason: "denied by a rule" }))],
  };
}

/** By git's own test. */
async function isText(path: string): Promise<boolean> {
  return statOf(path)?.isFile() !== true || !(await Bun.file(path).slice(0, 8000).bytes()).includes(0);
}
