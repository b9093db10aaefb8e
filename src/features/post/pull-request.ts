import { paragraphs } from "../../agent/system-prompt.ts";
import { listPaths } from "../../util/paths.ts";
import { type Env, isObject } from "../../util/types.ts";
import { pushPatch } from "./branch.ts";
import { type Forge, pullSchema, repositorySchema } from "./forge.ts";
import { codeSpan, defused, footer, inline, quoted, verdictLines } from "./markdown.ts";
import type { Result } from "./results.ts";

const MAX_TITLE_LENGTH = 100;
const REBASED = "The patch was applied to the newest commit of the base, and the check has not run on that.";

export interface PullRequestOptions {
  base?: string;
  branch?: string;
  allowWorkflows: boolean;
  env: Env;
}

/** In the model's own words: the `title` and `body` of its JSON answer, else its commit messages, else its answer. */
function describe({ output, commits = [], text }: Result): { title: string; explanation: string } {
  const fields = isObject(output) ? [output.title, output.body].filter((field) => typeof field === "string") : [];
  const answer = output === undefined ? text : "";
  const source = paragraphs(...fields) || paragraphs(...commits) || answer;
  const whole = source.trim().replace(/^```\w*\n([^]*)\n```$/, "$1");
  const [first = "", ...rest] = whole.split("\n");
  const title = first.replace(/^#+ |\*\*/g, "").trim();
  const explanation = title.length > MAX_TITLE_LENGTH ? whole : rest.join("\n").trim();
  return {
    title: inline(title, MAX_TITLE_LENGTH) || "Apply phi's changes",
    // Its code too, since a commit message has no code blocks, and a squash merge makes one of the body.
    explanation: defused(explanation || (source === answer ? "" : answer)),
  };
}

/** The same for a task of a batch that runs again, and otherwise for the same patch. */
function branchFor({ id, taskHash }: Result, patchHash: string): string {
  const name = id?.replace(/[^\w-]+/g, "-").slice(0, 60);
  return name && taskHash ? `phi/${name}-${taskHash.slice(0, 8)}` : `phi/${patchHash}`;
}

/** Opens a pull request for the patch, or updates the open one of its branch. Returns its URL. */
export async function postPullRequest(
  forge: Forge,
  result: Result,
  patch: Uint8Array,
  options: PullRequestOptions,
): Promise<string> {
  const { api, repo } = forge;
  const repository = await api.json(`GET /repos/${repo}`, repositorySchema);
  const patchHash = Bun.SHA256.hash(patch, "hex").slice(0, 12);
  const { base = result.branch ?? repository.default_branch, branch = branchFor(result, patchHash) } = options;
  const marker = `<!-- phi:patch ${patchHash} -->`;

  const pulls = await forge.pullRequests(branch, base);
  const own = pulls.filter(({ head }) => head.repo?.full_name.toLowerCase() === repo.toLowerCase());
  const open = own.find(({ state, head }) => state === "open" && head.ref === branch);
  const closed = own.find(({ state, body }) => state !== "open" && body?.startsWith(marker));
  if (closed && !open) {
    api.options.notice({ level: "info", message: "The pull request for this very patch has been merged or closed." });
    return closed.html_url;
  }

  const { title, explanation } = describe(result);
  const message = `${paragraphs(title, explanation)}\n`;
  const { allowWorkflows, env } = options;
  const proposal = {
    cloneUrl: repository.clone_url,
    base,
    branch,
    commit: result.commit,
    patch,
    message,
    allowWorkflows,
  };
  const asChecked = await pushPatch(proposal, api.options, env);

  const check = result.verify ? [...verdictLines(result), asChecked ? "" : REBASED] : ["**Check:** none was run."];
  const leftOut = result.leftOut?.length
    ? `**Changed, but not in the patch:** ${listPaths(result.leftOut.map(codeSpan))}`
    : "";
  const body = paragraphs(marker, quoted(explanation), ...check, leftOut, footer(result));
  if (!open) {
    return (await api.json(`POST /repos/${repo}/pulls`, pullSchema, { title, body, head: branch, base })).html_url;
  }
  if (open.title !== title || open.body !== body) {
    await api.request(`PATCH /repos/${repo}/pulls/${open.number}`, { title, body });
  }
  return open.html_url;
}
