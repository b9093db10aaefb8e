import { basename, dirname, join } from "node:path";
import { paragraphs } from "../../agent/system-prompt.ts";
import type { Checkout } from "../../git/checkout.ts";
import { type FileDiff, parseDiff } from "../../git/diff.ts";
import { UsageError } from "../../util/errors.ts";
import { isWithin, statOf } from "../../util/paths.ts";
import { decodeText, formatBytes } from "../../util/text.ts";
import type { Base } from "./base.ts";

const MAX_INSTRUCTION_BYTES = 128 * 1024;
/** Of one folder's, the first that exists is taken. */
const INSTRUCTION_FILES = ["agents.md", "claude.md"];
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
  /** The project's notes for agents as the base has them, since the change could rewrite them to sway its review. */
  instructions: string;
}

export async function readChange(
  checkout: Checkout,
  base: Base,
  { exclude, isolated }: { exclude: readonly string[]; isolated: boolean },
): Promise<Change> {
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
  return {
    files,
    skipped,
    instructions: files.length > 0 && !isolated ? await instructionsFor(files, checkout, base) : "",
  };
}

/** By git's own test. */
async function isText(path: string): Promise<boolean> {
  return statOf(path)?.isFile() !== true || !(await Bun.file(path).slice(0, 8000).bytes()).includes(0);
}

async function instructionsFor(files: readonly FileDiff[], checkout: Checkout, { commit, env }: Base): Promise<string> {
  const rank = (path: string): number => INSTRUCTION_FILES.indexOf(basename(path).toLowerCase());
  const applies = (folder: string): boolean => folder === "." || files.some(({ path }) => isWithin(path, folder));
  const paths = await checkout.records(["ls-tree", "-r", "-z", "--name-only", commit], { env });
  const byFolder = Map.groupBy(
    paths.filter((path) => rank(path) >= 0 && applies(dirname(path))),
    dirname,
  );

  const sections: string[] = [];
  for (const [, found] of [...byFolder].sort(([a], [b]) => a.length - b.length)) {
    const [path] = found.sort((a, b) => rank(a) - rank(b));
    const bytes = await checkout.bytes(["cat-file", "--batch", "--follow-symlinks"], {
      env,
      input: `${commit}:${path}\n`,
    });
    if (bytes.length > MAX_INSTRUCTION_BYTES) {
      throw new UsageError(
        `${path} of the base is larger than ${formatBytes(MAX_INSTRUCTION_BYTES)}. Pass --isolated to go without.`,
      );
    }
    const [, text] = /^\S+ blob \d+\n([^]*)/.exec(decodeText(bytes)) ?? [];
    if (text?.trim()) sections.push(`# Project instructions (${path})\n${text.trim()}`);
  }
  return paragraphs(...sections);
}
