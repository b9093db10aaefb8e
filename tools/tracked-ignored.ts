import type { Workspace } from "../src/core/workspace.ts";
import { runGit } from "../src/git/run.ts";
import { escapeGlob } from "../src/safety/permissions/rule-syntax.ts";
import { inRepository } from "../src/util/folders.ts";
import { decodeText } from "../src/util/text.ts";

/** Each takes an argument or two on ripgrep's command line. */
const MAX_FILES = 2000;

const known = new WeakMap<Workspace, Promise<string[]>>();

async function askGit({ cwd, env }: Workspace): Promise<string[]> {
  if (!inRepository(cwd)) return [];
  const { stdout } = await runGit(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"], { cwd, env });
  const files = decodeText(stdout).split("\0").slice(0, -1);
  return files.filter((file) => !/(?:^|\/)node_modules\//.test(file)).slice(0, MAX_FILES);
}

/**
 * Ripgrep's arguments for searching only the files that git tracks although `.gitignore` matches them, which it would
 * skip, or none if there are no such files. They are globs, not paths, so that rules on reading still have the last word.
 */
export async function trackedIgnoredArgs(workspace: Workspace): Promise<string[]> {
  const files = await known.getOrInsertComputed(workspace, () => askGit(workspace).catch(() => []));
  const withFolders = files.flatMap((file) =>
    file.split("/").map((_, end, parts) => parts.slice(0, end + 1).join("/")),
  );
  const globs = [...new Set(withFolders)].map((path) => `--glob=/${escapeGlob(path)}`);
  return globs.length > 0 ? ["--glob=!*", ...globs] : [];
}
