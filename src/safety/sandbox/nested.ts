import { join } from "node:path";
import { findRepository, GIT_CONTROLS } from "../../git/repository.ts";
import { runGit } from "../../git/run.ts";
import { realPath, statOf } from "../../util/paths.ts";
import { decodeText } from "../../util/text.ts";
import { type FilesystemPolicy, isWritable, ruleAt, type WorkspaceRoot } from "../permissions/filesystem-policy.ts";
import { sanitizeRepo } from "./sanitize.ts";

const MAX_DEPTH = 4;
/** A submodule in `git ls-files --stage`, or an untracked repository in `--others`. */
const NESTED = /\0(?:160000) \w+ \d\t([^\0]+)|\0([^\0]+)\/(?=\0)/g;

interface Sweep extends WorkspaceRoot {
  filesystem: FilesystemPolicy;
  /** Epoch milliseconds: when the first command started. */
  since: number;
  /** Whether a path is restored after each command anyway. */
  isProtected: (path: string) => boolean;
}

async function nestedIn({ cwd, env, addDirs }: WorkspaceRoot): Promise<string[]> {
  const args = ["ls-files", "-z", "--stage", "--others", "--exclude-standard"];
  // Where git is missing or cannot read the repository, it will run nothing for anybody else either.
  const listed = await runGit(args, { cwd, env, addDirs }).then(
    ({ stdout }) => decodeText(stdout),
    () => "",
  );
  return Array.from(`\0${listed}`.matchAll(NESTED), ([, tracked, name = tracked]) => join(cwd, name!));
}

/**
 * `git status` enters the repositories inside a checkout and obeys their config. Those that commands made are
 * sanitized. Of an older one there is no copy to go back to, so a change to it is only reported.
 */
export async function sweepNested(
  sweep: Sweep,
  depth: number = 0,
): Promise<{ sanitized: string[]; changed: string[] }> {
  const { filesystem, since, isProtected } = sweep;
  // Inside a nested repository too, git must not be one that a command put on PATH.
  const addDirs = filesystem.rules.filter(isWritable).map(({ path }) => path);
  const found = { sanitized: [] as string[], changed: [] as string[] };
  const isRecent = (path: string, time: "ctimeMs" | "birthtimeMs"): boolean => (statOf(path)?.[time] ?? 0) >= since;
  for (const root of depth < MAX_DEPTH ? await nestedIn({ ...sweep, addDirs }) : []) {
    const repository = realPath(root) === root ? findRepository(root) : undefined;
    if (repository?.root !== root) continue;
    const { gitDir = join(root, ".git") } = repository;
    if (isWritable(ruleAt(filesystem.rules, gitDir)) && !isProtected(join(gitDir, "config"))) {
      if (isRecent(gitDir, "birthtimeMs")) found.sanitized.push(...sanitizeRepo(gitDir, root));
      else {
        found.changed.push(
          ...GIT_CONTROLS.map((name) => join(gitDir, name)).filter((path) => isRecent(path, "ctimeMs")),
        );
      }
    }
    const deeper = await sweepNested({ ...sweep, cwd: root }, depth + 1);
    found.sanitized.push(...deeper.sanitized);
    found.changed.push(...deeper.changed);
  }
  return found;
}
