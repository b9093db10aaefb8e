import { join } from "node:path";
import { safeToolNames } from "../../src/util/tool-names.ts";
import type { Tool } from "../../src/core/tool.ts";
import { ToolIndex } from "../../tools/tool-index.ts";

/**
 * Plain-language requests and the operations of GitHub's API that answer them; any one listed is right.
 * Model-labelled, and written before the ranking was tuned.
 */
export const GITHUB_QUERIES = {
  "open a new issue in a repository": ["issues/create"],
  "comment on an issue": ["issues/create-comment"],
  "list the open pull requests of a repo": ["pulls/list"],
  "merge a pull request": ["pulls/merge"],
  "which files did this PR change": ["pulls/list-files"],
  "ask someone to review my pull request": ["pulls/request-reviewers"],
  "read a file from a repository": ["repos/get-content"],
  "get the newest release": ["repos/get-latest-release"],
  "upload a binary to a release": ["repos/upload-release-asset"],
  "trigger a workflow manually": ["actions/create-workflow-dispatch"],
  "rerun the failed jobs of a CI run": ["actions/re-run-workflow-failed-jobs"],
  "download the logs of a workflow run": ["actions/download-workflow-run-logs"],
  "add labels to an issue": ["issues/add-labels"],
  "who am I logged in as": ["users/get-authenticated"],
  "fork a repository": ["repos/create-fork"],
  "star a repo": ["activity/star-repo-for-authenticated-user"],
  "search for code containing a string": ["search/code"],
  "compare two commits": ["repos/compare-commits"],
  "list the branches of a repository": ["repos/list-branches"],
  "turn on protection for the main branch": ["repos/update-branch-protection"],
  "give a user access to a repository as collaborator": ["repos/add-collaborator"],
  "store a secret for GitHub Actions in a repo": ["actions/create-or-update-repo-secret"],
  "show the members of an organization": ["orgs/list-members"],
  "make a new gist": ["gists/create"],
  "how much of my rate limit is left": ["rate-limit/get"],
  "set up a webhook on a repository": ["repos/create-webhook"],
  "mark all my notifications as read": ["activity/mark-notifications-as-read"],
  "see the Dependabot alerts for a repository": ["dependabot/list-alerts-for-repo"],
  "remove a repository permanently": ["repos/delete"],
  "report a build status on a commit": ["repos/create-commit-status"],
};

/** A second set of the same kind, kept unscored until the tuning was over. */
export const HELD_OUT_GITHUB_QUERIES = {
  "close an issue": ["issues/update"],
  "assign a person to an issue": ["issues/add-assignees"],
  "propose my branch as a pull request": ["pulls/create"],
  "approve a pull request with a review": ["pulls/create-review", "pulls/submit-review"],
  "commit history of a repository": ["repos/list-commits"],
  "write a file to the repository": ["repos/create-or-update-file-contents"],
  "publish a release": ["repos/create-release"],
  "what tags does the repo have": ["repos/list-tags"],
  "stop a running workflow": ["actions/cancel-workflow-run", "actions/force-cancel-workflow-run"],
  "artifacts produced by a workflow run": ["actions/list-workflow-run-artifacts"],
  "clear an Actions cache entry": ["actions/delete-actions-cache-by-id", "actions/delete-actions-cache-by-key"],
  "start a milestone": ["issues/create-milestone"],
  "invite somebody to the organization": ["orgs/create-invitation"],
  "which teams exist in an org": ["teams/list"],
  "follow another user": ["users/follow"],
  "add an SSH key to my account": ["users/create-public-ssh-key-for-authenticated-user"],
  "find repositories about a topic": ["search/repos"],
  "who has contributed to this repo": ["repos/list-contributors"],
  "programming languages used in a repository": ["repos/list-languages"],
  "move a repository to another owner": ["repos/transfer"],
  "give a branch a different name": ["repos/rename-branch"],
  "lock the conversation on an issue": ["issues/lock"],
  "react to an issue with an emoji": ["reactions/create-for-issue"],
  "turn markdown into HTML": ["markdown/render", "markdown/render-raw"],
  "check results for a commit": ["checks/list-for-ref", "repos/get-combined-status-for-ref"],
  "leaked secrets found in a repository": ["secret-scanning/list-alerts-for-repo"],
  "deploy a ref to production": ["repos/create-deployment"],
  "fetch the README": ["repos/get-readme"],
  "download the repository as a zip": ["repos/download-zipball-archive"],
  "token to register a self-hosted runner for an org": ["actions/create-registration-token-for-org"],
};

export const GITHUB_SPEC = join(
  import.meta.dir,
  "../interop/node_modules/@octokit/openapi/generated/api.github.com.json",
);

/** The queries for which no right operation is among the first five. */
export function missedQueries(tools: readonly Tool[], queries: Record<string, string[]>): string[] {
  const index = new ToolIndex(tools);
  return Object.entries(queries)
    .filter(
      ([query, ids]) =>
        !index
          .search(query)
          .slice(0, 5)
          .some(({ name }) => safeToolNames(ids).includes(name)),
    )
    .map(([query]) => query);
}
