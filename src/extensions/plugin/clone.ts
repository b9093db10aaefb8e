import { dirname, join } from "node:path";
import { untilAborted } from "../../core/async.ts";
import { PhiError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { Env } from "../../core/types.ts";
import { removeTree } from "../../workspace/remove.ts";
import { type Source, sourceName } from "./source.ts";

export interface CloneOptions {
  server: string;
  into: string;
  env: Env;
  signal: AbortSignal;
}

/** Fetches a repository's files, with the user's own git settings and credentials. */
export async function clone(source: Source, { server, into, env, signal }: CloneOptions): Promise<void> {
  const git = Bun.which("git", { PATH: env.PATH ?? "" });
  const noRelease = `${sourceName(source)} has no release for this machine`;
  if (!git) throw new PhiError("plugin", `${noRelease}, and cloning it needs git. Install git.`);
  const url = `${server}/${source.owner}/${source.repo}.git`;
  const branch = source.ref ? [`--branch=${source.ref}`] : [];
  const child = Bun.spawn([git, "clone", "--quiet", "--depth=1", ...branch, "--", url, into], {
    cwd: dirname(into),
    env: { ...env, GIT_TERMINAL_PROMPT: "0" },
    stdout: "ignore",
    stderr: "pipe",
    signal,
  });
  // Once git is killed, its helper may still hold stderr open.
  const problem = await untilAborted(child.stderr.text(), signal);
  if ((await child.exited) !== 0) {
    throw new PhiError("plugin", `${noRelease}, and cloning failed: ${oneLine(problem, 300)}`);
  }
  removeTree(join(into, ".git"));
}
