import { resolve } from "node:path";
import type * as z from "zod";
import type { Cli } from "../../command/cli.ts";
import { command } from "../../command/command.ts";
import { repositoryAt } from "../../git/provenance.ts";
import { failure, verdictOf } from "../../job/result.ts";
import { count, httpUrl, scalar, text } from "../../settings/schemas.ts";
import { flagName, option, toggle, type Values } from "../../settings/setting.ts";
import { sleep } from "../../util/async.ts";
import { PhiError, UsageError } from "../../util/errors.ts";
import { formatDuration, oneLine } from "../../util/text.ts";
import { type Api, ForgeError } from "./api.ts";
import { answerSections, keepComment } from "./comment.ts";
import type { Forge } from "./forge.ts";
import { postPullRequest } from "./pull-request.ts";
import { readPatch, readResults, type Result, reviewSchema } from "./results.ts";
import { postReview } from "./review.ts";
import { connect, forgeFor, numberInEvent, repositoryIn } from "./target.ts";

const RETRY_DELAYS_MS = [1000, 5000, 20_000];

const commentKey = (): z.ZodType<string> =>
  scalar('letters, digits, "_", "." and "-"', (given) => (/^\w[\w.-]{0,99}$/.test(given) ? given : undefined));

const POST_FLAGS = {
  repo: option(text, {
    value: "OWNER/NAME",
    help: "The repository",
    shownDefault: "the workflow's, else the checkout's origin",
  }),
  number: option(count, {
    value: "N",
    help: "The pull request or issue to comment on",
    shownDefault: "the workflow's",
  }),
  key: option(commentKey, { value: "NAME", help: "Tells this comment from others that phi keeps up to date there" }),
  pullRequest: toggle({ help: "Push the result's patch to a branch, and open a pull request" }),
  base: option(text, {
    value: "BRANCH",
    help: "What the pull request merges into",
    shownDefault: "the branch that the job started from",
  }),
  branch: option(text, { value: "BRANCH", help: "The branch to push; a later run replaces phi's commit there" }),
  patch: option(text, { value: "FILE", help: "The patch, if it is not in the result's folder" }),
  allowWorkflows: toggle({ help: "Push a patch even if it changes CI workflows" }),
  apiUrl: option(httpUrl, {
    value: "URL",
    help: "The forge's API. That of Gitea and Forgejo ends in /api/v1",
    shownDefault: "GITHUB_API_URL, else GitHub's",
  }),
};

type Flags = Partial<Values<typeof POST_FLAGS>>;

export const postCommand = command({
  meta: { description: "Put a result on GitHub, Gitea or Forgejo: as a review, a comment or a pull request" },
  example: "phi post review.json --number 12\nphi post out/results.jsonl --pull-request",
  args: {
    file: { type: "positional", description: "The file of --result, or a batch's results.jsonl", required: true },
  },
  flags: POST_FLAGS,
  async run({ args, data: { cli, flags } }) {
    const file = resolve(cli.cwd, args.file);
    const results = await readResults(file, cli.signal);
    checkFlags(flags, results);
    const api = connect(flags.apiUrl, cli);

    let exitCode = 0;
    for (const result of results) {
      const label = result.id === undefined ? "" : `${oneLine(result.id, 100)}: `;
      try {
        const url = await withRetries(cli, () => post({ result, file, flags, api, cli }));
        if (url) await cli.print(label + url);
        else {
          cli.log.info(
            `${label}There is nothing to propose: ${result.exitCode === 0 ? "no file changed" : "the job failed"}.`,
          );
        }
      } catch (error) {
        if (cli.signal.aborted || !(error instanceof PhiError)) throw error;
        cli.log.error(label + error.message);
        exitCode = verdictOf(failure(error)).exitCode;
        // The other results would fare no better.
        if (exitCode === 75 || (error instanceof ForgeError && error.status === 401)) break;
      }
    }
    return exitCode;
  },
});

function checkFlags(flags: Flags, results: readonly Result[]): void {
  const given = (keys: (keyof Flags)[]): string | undefined =>
    keys.filter((key) => flags[key]).map((key) => `--${flagName(key, POST_FLAGS[key])}`)[0];
  const misplaced = given(flags.pullRequest ? ["number", "key"] : ["base", "branch", "patch", "allowWorkflows"]);
  if (misplaced) {
    throw new UsageError(`${misplaced} ${flags.pullRequest ? "does not go with" : "needs"} --pull-request.`);
  }
  if (results.length === 1) return;
  if (!flags.pullRequest) throw new UsageError("A batch's results can only become pull requests. Pass --pull-request.");
  const forOne = given(["branch", "patch"]);
  if (forOne) throw new UsageError(`${forOne} is for one result, and this file has ${results.length}.`);
}

interface Posting {
  result: Result;
  file: string;
  flags: Flags;
  api: Api;
  cli: Cli;
}

/** Returns the URL of what it posted, or nothing if there is nothing to propose. */
async function post(posting: Posting): Promise<string | undefined> {
  const { result, file, flags, cli } = posting;
  if (!flags.pullRequest) {
    const number = flags.number ?? numberInEvent(cli.env);
    const { data: review } = reviewSchema.safeParse(result.output);
    const target = { number, key: flags.key ?? (review ? "review" : "answer") };
    const forge = forgeOf(posting);
    return review ? postReview(forge, target, result, review) : keepComment(forge, target, answerSections(result));
  }

  if (result.exitCode !== 0 || result.changed?.length === 0) return undefined;
  const named = flags.patch ?? result.patch;
  if (!named && result.changed) throw new UsageError("The job left no patch. Run it with --patch FILE.");
  const patch = named ? readPatch(named, { resultFile: file, given: flags.patch }) : undefined;
  if (!patch?.length) return undefined;
  return postPullRequest(forgeOf(posting), result, patch, { allowWorkflows: false, ...flags, env: cli.env });
}

/** Only a batch's result says where it goes, and then only on the forge that the token is for. */
function forgeOf({ result, flags, api, cli }: Posting): Forge {
  const remote = result.id === undefined ? repositoryAt(cli.cwd) : result.repository;
  const repo =
    flags.repo ?? ((result.id === undefined && cli.env.GITHUB_REPOSITORY) || repositoryIn(remote, api.options.url));
  return forgeFor(api, repo);
}

/** Each go first looks at what is there, so a request that failed after it took effect is not sent again. */
async function withRetries<Value>(cli: Cli, work: () => Promise<Value>): Promise<Value> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof ForgeError) || !["server", "network"].includes(error.kind)) throw error;
      cli.log.warn(`${error.message} Trying again in ${formatDuration(delay)}.`);
      await sleep(delay, cli.signal);
    }
  }
  return work();
}
