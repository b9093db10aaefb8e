import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { orUndefined } from "../util/errors.ts";
import { readUserFile } from "../util/files.ts";
import { smallText } from "../util/paths.ts";
import type { Awaitable, Env } from "../util/types.ts";
import { findRepository, readGitConfig, type Repository } from "./repository.ts";

const COMMIT_ID = /^(?:[\da-f]{40}|[\da-f]{64})$/;
const BRANCHES = "refs/heads/";
const MAX_PACKED_REFS_BYTES = 256 * 1024 * 1024;

/** What a job started from. */
export interface Provenance {
  /** The remote's URL without its login, or the repository's folder if it has no remote. */
  repository?: string;
  /** Absent before the first commit. */
  commit?: string;
  /** Absent if HEAD is detached. */
  branch?: string;
}

export type Head = Omit<Provenance, "repository">;

/** CI checkouts keep tokens in the URL. The user name of ssh is no secret, and the URL needs it. */
export function withoutLogin(url: string): string {
  return url.replace(/^(?:(ssh:\/\/[^/:@]*)(?::[^/]*)?(@)|(\w[\w+.-]*:\/\/)[^/]*@)/i, "$1$2$3").replace(/\?.*/, "");
}

/** `origin`, or else the first remote. */
export function repositoryAt(cwd: string): string | undefined {
  const { root, gitDir } = findRepository(cwd) ?? {};
  const urls = gitDir ? readGitConfig(join(gitDir, "config")).filter(({ key }) => key === "remote.url") : [];
  const remote = urls.find(({ subsection }) => subsection === "origin") ?? urls[0];
  return remote ? withoutLogin(remote.value) : root;
}

/** Read from git's files, since starting git would take a large share of a short run. Only a reftable needs git. */
export function headAt(cwd: string, env: Env): Awaitable<Head> {
  const repository = findRepository(cwd);
  const gitDir = repository?.gitDir;
  if (!gitDir) return {};
  if (existsSync(join(gitDir, "reftable"))) return askGit(cwd, env).catch(() => ({}));
  const head = smallText(join(ownGitDir(repository), "HEAD"))?.trim() ?? "";
  const ref = /^ref: (\S+)$/.exec(head)?.[1];
  const commit = ref ? (smallText(join(gitDir, ref))?.trim() ?? packedRef(gitDir, ref)) : head;
  return { commit: commit && COMMIT_ID.test(commit) ? commit : undefined, branch: ref && branchOf(ref) };
}

export function branchOf(ref: string): string | undefined {
  return ref.startsWith(BRANCHES) ? ref.slice(BRANCHES.length) : undefined;
}

/** A linked worktree shares its refs, but has a HEAD of its own. */
function ownGitDir({ root }: Repository): string {
  return resolve(root, /^gitdir: (.+)/.exec(smallText(join(root, ".git")) ?? "")?.[1]?.trim() ?? ".git");
}

function packedRef(gitDir: string, ref: string): string | undefined {
  const refs = orUndefined(() => readUserFile(join(gitDir, "packed-refs"), MAX_PACKED_REFS_BYTES));
  const end = refs?.indexOf(` ${ref}\n`) ?? -1;
  return end < 0 ? undefined : refs?.toString("latin1", refs.lastIndexOf("\n", end) + 1, end);
}

async function askGit(cwd: string, env: Env): Promise<Head> {
  const { runGit } = await import("./run.ts");
  const { exitCode, stdout } = await runGit(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"], { cwd, env });
  const [commit, ref = ""] = Buffer.from(stdout).toString().split("\n");
  return exitCode === 0 ? { commit, branch: branchOf(ref) } : {};
}
