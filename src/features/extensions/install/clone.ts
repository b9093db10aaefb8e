import { dirname, join } from "node:path";
import { runRemoteGit } from "../../../git/remote.ts";
import { messageOf, PhiError } from "../../../util/errors.ts";
import { removeTree } from "../../../util/remove.ts";
import type { Env } from "../../../util/types.ts";
import { type PluginSource, sourceName } from "./source.ts";

export interface CloneOptions {
  server: string;
  into: string;
  env: Env;
  signal: AbortSignal;
}

/** Fetches a repository's files, with the user's own git settings and credentials. */
export async function clone(source: PluginSource, { server, into, env, signal }: CloneOptions): Promise<void> {
  const url = `${server}/${source.owner}/${source.repo}.git`;
  const branch = source.ref ? [`--branch=${source.ref}`] : [];
  try {
    await runRemoteGit(["clone", "--quiet", "--depth=1", ...branch, "--", url, into], {
      cwd: dirname(into),
      env,
      signal,
    });
  } catch (error) {
    signal.throwIfAborted();
    const problem = `${sourceName(source)} has no release for this machine, and cloning failed: ${messageOf(error)}`;
    throw new PhiError("plugin", problem, { cause: error });
  }
  removeTree(join(into, ".git"));
}
