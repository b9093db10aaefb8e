import type { Cli } from "../../command/cli.ts";
import { UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { oneLine } from "../../util/text.ts";
import { type Env, isObject, parseObject } from "../../util/types.ts";
import { Api } from "./api.ts";
import type { Forge } from "./forge.ts";
import { gitea } from "./gitea.ts";
import { github } from "./github.ts";

const GITHUB_API = "https://api.github.com";
const GITHUB_TOKENS = ["GH_TOKEN", "GITHUB_TOKEN"];
const GITEA_TOKENS = ["GITEA_TOKEN", "FORGEJO_TOKEN"];
const REPOSITORY = /^(?!\.+\/)[\w.-]+\/(?!\.+$)[\w.-]+$/;
const MAX_EVENT_BYTES = 32 * 1024 * 1024;

/** Each kind of forge has variables of its own, so that GitHub's token goes to no Gitea. */
export function connect(apiUrl: string | undefined, cli: Cli): Api {
  const url = (apiUrl ?? (cli.env.GITHUB_API_URL || GITHUB_API)).replace(/\/+$/, "");
  const variables = isGitea(url) ? GITEA_TOKENS : GITHUB_TOKENS;
  const token = variables.map((name) => cli.env[name]?.trim()).find(Boolean);
  if (!token) {
    const meansGitea = !isGitea(url) && GITEA_TOKENS.some((name) => cli.env[name]);
    const hint = meansGitea ? " For Gitea or Forgejo, pass --api-url https://HOST/api/v1." : "";
    throw new UsageError(`Set ${variables.join(" or ")} to a token for ${url}.${hint}`);
  }
  if (!/^[!-~]+$/.test(token)) throw new UsageError("The token holds a space or a character that no token has.");
  return new Api({ url, token, signal: cli.signal, notice: cli.notice });
}

function isGitea(apiUrl: string): boolean {
  return apiUrl.endsWith("/api/v1");
}

export function forgeFor(api: Api, repo: string): Forge {
  if (!REPOSITORY.test(repo)) {
    throw new UsageError(`Expected a repository such as OWNER/NAME, not "${oneLine(repo, 100)}".`);
  }
  return (isGitea(api.options.url) ? gitea : github)(api, repo);
}

/** `OWNER/NAME` from a remote's URL, if that is on the API's host. */
export function repositoryIn(remote: string | undefined, apiUrl: string): string {
  const [, host, repo] =
    /^(?:\w+:\/\/)?(?:[^@/]+@)?([^:/]+)[:/](?:.*\/)?([^/]+\/[^/]+?)(?:\.git)?\/?$/.exec(remote ?? "") ?? [];
  const { hostname } = new URL(apiUrl);
  if (repo && [hostname, hostname.replace(/^api\./, "")].includes(host?.toLowerCase() ?? "")) return repo;
  throw new UsageError(
    `${oneLine(remote ?? "The repository", 200)} is not on ${hostname}. Pass --api-url URL, or --repo OWNER/NAME.`,
  );
}

/** The pull request or issue that started the workflow. */
export function numberInEvent({ GITHUB_EVENT_PATH: path }: Env): number {
  const event = path ? parseObject(readUserText(path, MAX_EVENT_BYTES)) : undefined;
  const subject = event?.pull_request ?? event?.issue;
  if (isObject(subject) && typeof subject.number === "number") return subject.number;
  throw new UsageError("Name the pull request or issue with --number N, or pass --pull-request to open one.");
}
