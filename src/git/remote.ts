import { untilAborted } from "../util/async.ts";
import { PhiError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { findGit, type GitOptions } from "./run.ts";

export interface RemoteGitOptions extends Pick<GitOptions, "cwd" | "env"> {
  signal: AbortSignal;
}

/**
 * Runs a git command that reaches a remote, with the user's own settings and credentials and nobody to ask. Only for a
 * repository that phi made, since a checkout's config could run anything. Returns its output, or throws git's own reason.
 */
export async function runRemoteGit(args: readonly string[], options: RemoteGitOptions): Promise<string> {
  const { cwd, env, signal } = options;
  const child = Bun.spawn([findGit(options), "-c", "core.hooksPath=/dev/null", ...args], {
    cwd,
    env: { ...env, GIT_TERMINAL_PROMPT: "0" },
    stdio: ["ignore", "pipe", "pipe"],
    // Without a terminal, ssh cannot ask for a password either.
    detached: true,
    signal,
  });
  // Once git is killed, its helper may still hold stderr open.
  const [output, problem] = await untilAborted(Promise.all([child.stdout.text(), child.stderr.text()]), signal);
  if ((await child.exited) !== 0) throw new PhiError("git", oneLine(problem, 300));
  return output;
}
