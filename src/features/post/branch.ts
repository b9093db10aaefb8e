import { mkdtempDisposableSync } from "node:fs";
import { join } from "node:path";
import { BareRepository } from "../../git/bare.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import { listPaths } from "../../util/paths.ts";
import { asSentence, oneLine } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";
import { type ApiOptions, ForgeError } from "./api.ts";

const NAME = "phi";
const EMAIL = "phi@noreply.invalid";
const IDENTITY = {
  GIT_AUTHOR_NAME: NAME,
  GIT_AUTHOR_EMAIL: EMAIL,
  GIT_COMMITTER_NAME: NAME,
  GIT_COMMITTER_EMAIL: EMAIL,
};
/** How far back in the base the job's own commit is looked for. */
const DEPTH = 100;
/** A push that changes these runs them, with the repository's secrets, before anyone has read them. */
const WORKFLOWS = /^\.(github|gitea|forgejo)(\/(workflows|actions)(\/|$)|$)/i;

/** git gives no status for a failed request, but curl's words, which it does not translate. */
const TRANSIENT = /(returned error:|HTTP) (5\d\d|429)|Failed to connect|Connection reset|Empty reply|timed out/i;

export interface Proposal {
  cloneUrl: string;
  base: string;
  branch: string;
  /** What the job started from. */
  commit?: string;
  patch: Uint8Array;
  message: string;
  allowWorkflows: boolean;
}

/**
 * Makes the branch one commit that holds the patch. It is built in a bare repository, so no file of the project is ever
 * written out. Returns whether its parent is the commit that the job started from.
 */
export async function pushPatch(proposal: Proposal, { token, signal }: ApiOptions, env: Env): Promise<boolean> {
  const { cloneUrl, base, branch, commit, patch, message } = proposal;
  using folder = mkdtempDisposableSync(join(tempRoot(env), "phi-post-"));
  const git = await BareRepository.create(folder.path, { env, signal });
  const login = `Authorization: Basic ${btoa(`x-access-token:${token}`)}`;
  const remote = (...args: string[]): Promise<string> =>
    git
      .remote(args, [
        [`http.${cloneUrl}.extraHeader`, login],
        ["credential.helper", ""],
      ])
      .catch((error: unknown) => {
        signal.throwIfAborted();
        const reason = asSentence(messageOf(error));
        throw new ForgeError(TRANSIENT.test(reason) ? "network" : "forge", `git ${args[0]} failed: ${reason}`);
      });
  for (const name of [base, branch]) {
    await git.text(["check-ref-format", `refs/heads/${name}`]).catch((error: unknown) => {
      throw new UsageError(`${oneLine(name, 100)} cannot be the name of a branch.`, { cause: error });
    });
  }
  if (branch === base) throw new UsageError(`--branch must be another than the base, ${base}.`);

  // With a wildcard, a branch that is not there yet is no error.
  const refs = [`+refs/heads/${base}:refs/base`, `+refs/heads/${branch}*:refs/heads/${branch}*`];
  await remote("fetch", "-q", "--no-tags", `--depth=${DEPTH}`, cloneUrl, ...refs);
  // Any other commit would bring changes of its own into the pull request.
  const history = (await git.text(["rev-list", "refs/base"])).split("\n");
  const parent = history.find((each) => each === commit) ?? "refs/base";

  await git.text(["read-tree", parent]);
  await git.text(["apply", "--cached", "--whitespace=nowarn"], { input: patch }).catch((error: unknown) => {
    throw new PhiError("patch", `The patch does not apply to ${base}: ${messageOf(error)}`, { cause: error });
  });
  const tree = await git.text(["write-tree"]);
  const changed = await git.text(["diff-tree", "-r", "-z", "--name-only", parent, tree]);
  const workflows = changed.split("\0").filter((path) => WORKFLOWS.test(path));
  if (workflows.length > 0 && !proposal.allowWorkflows) {
    const risk = "which a push would run with the repository's secrets";
    throw new PhiError(
      "patch",
      `The patch changes ${listPaths(workflows)}, ${risk}. Read it, and pass --allow-workflows.`,
    );
  }

  const format = "--format=%(objectname) %(committeremail) %(tree)";
  const listed = await git.text(["for-each-ref", `${format} %(refname)`, `refs/heads/${branch}`]);
  const [tip = "", committer, oldTree] =
    listed
      .split("\n")
      .map((line) => line.split(" "))
      .find((fields) => fields[3] === `refs/heads/${branch}`) ?? [];
  if (oldTree !== tree) {
    if (tip && committer !== `<${EMAIL}>`) {
      throw new PhiError(
        "branch",
        `The last commit on ${branch} is not phi's, and would be lost. Delete that branch, or pass another --branch.`,
      );
    }
    const made = await git.text(["commit-tree", "-p", parent, tree], { input: message, env: IDENTITY });
    await remote(
      "push",
      "-q",
      `--force-with-lease=refs/heads/${branch}:${tip}`,
      cloneUrl,
      `${made}:refs/heads/${branch}`,
    );
  }
  return parent === commit;
}
