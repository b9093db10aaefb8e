import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { BareRepository } from "../../git/bare.ts";
import type { Checkout } from "../../git/checkout.ts";
import type { JobEnvironment } from "../../job/feature.ts";
import { anySignal } from "../../util/async.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import { smallText } from "../../util/paths.ts";
import { asSentence } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";

const USUAL_BASES = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
/** The last is git's own number for the whole history. */
const DEPTHS = [20, 500, 2 ** 31 - 1];

/** The commit where the change left its base. */
export interface Base extends Disposable {
  commit: string;
  /** Lets the checkout's git see what was fetched. */
  env: Env;
}

/** What the runners of GitHub, Gitea and GitLab say that a pull request is to be merged into. */
function baseInCi({ GITHUB_BASE_REF, CI_MERGE_REQUEST_DIFF_BASE_SHA }: Env): string | undefined {
  return GITHUB_BASE_REF ? `origin/${GITHUB_BASE_REF}` : CI_MERGE_REQUEST_DIFF_BASE_SHA || undefined;
}

/** Where a shallow checkout lacks the base, that is fetched into a repository of its own, and the checkout stays as it is. */
export async function findBase(
  checkout: Checkout,
  given: string | undefined,
  environment: JobEnvironment,
): Promise<Base> {
  const head = await checkout.commitOf("HEAD").catch((error: unknown) => {
    throw new UsageError("A review needs a repository with at least one commit.", { cause: error });
  });
  const named = given ?? baseInCi(environment.env);
  const { ref, tip } = await firstKnown(checkout, named ? [named, `origin/${named}`] : USUAL_BASES);
  const commit = tip && (await checkout.text(["merge-base", tip, head]).catch(() => undefined));
  if (commit) return { commit, env: {}, [Symbol.dispose]() {} };

  const url = await checkout.text(["config", "remote.origin.url"]).catch(() => undefined);
  const base = named ?? ref ?? "origin/HEAD";
  if (!url) {
    const problem = tip ? `HEAD shares no commit with ${base}.` : `This checkout has no ${named ?? "main or master"}.`;
    throw new UsageError(`${problem} Name the branch to compare with, as in --base develop.`);
  }
  environment.notice({ level: "info", message: `Fetching the history back to ${base}.` });
  using resources = new DisposableStack();
  const { path } = resources.use(mkdtempDisposableSync(join(tempRoot(environment.env), "phi-base-")));
  const found = await fetchMergeBase({ checkout, head, base, tip, url, dir: path }, environment);
  const owned = resources.move();
  const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: join(path, "objects") };
  return { commit: found, env, [Symbol.dispose]: () => owned.dispose() };
}

async function firstKnown(checkout: Checkout, refs: readonly string[]): Promise<{ ref?: string; tip?: string }> {
  for (const ref of refs) {
    const tip = await checkout.commitOf(ref).catch(() => undefined);
    if (tip) return { ref, tip };
  }
  return {};
}

interface Fetch {
  checkout: Checkout;
  head: string;
  base: string;
  /** The base's commit, if the checkout has that much of it. */
  tip?: string;
  url: string;
  dir: string;
}

async function fetchMergeBase(fetch: Fetch, environment: JobEnvironment): Promise<string> {
  const { checkout, head, base, tip, url, dir } = fetch;
  const repository = await BareRepository.create(dir, { env: environment.env, signal: anySignal(environment.signal) });
  const edges = smallText(join(checkout.commonDir, "shallow"));
  writeFileSync(join(dir, "objects/info/alternates"), `${checkout.objects}\n`);
  writeFileSync(join(dir, "HEAD"), `${head}\n`);
  if (edges) writeFileSync(join(dir, "shallow"), edges);

  // The one part of the checkout's config that is taken: the login that a CI checkout leaves there.
  const logins = await checkout
    .records(["config", "-z", "--local", "--includes", "--get-regexp", String.raw`^http\..*extraheader$`])
    .catch(() => []);
  const config = logins.map((entry) => entry.split("\n", 2) as [string, string]);
  const isLocal = tip !== undefined || /^(HEAD|@)[~^]/.test(base);
  const wanted = [
    ...(edges?.split("\n").filter(Boolean) ?? []),
    ...(isLocal ? [] : [`+${base.replace(/^origin\//, "")}:refs/base`]),
  ];
  const remote = /^[^/]+:/.test(url) ? url : resolve(checkout.root, url);

  for (const depth of wanted.length > 0 ? DEPTHS : []) {
    await repository
      .remote(["fetch", "-q", "--no-tags", `--depth=${depth}`, "--", remote, ...wanted], config)
      .catch((error: unknown) => {
        environment.signal?.throwIfAborted();
        const advice = "Check the name, or fetch it before the review.";
        throw new UsageError(`Cannot fetch ${base}: ${asSentence(messageOf(error))} ${advice}`, { cause: error });
      });
    const other = tip ?? (isLocal ? base : "refs/base");
    const commit = await repository.text(["merge-base", other, head]).catch(() => undefined);
    if (commit) return commit;
  }
  throw new UsageError(`HEAD shares no commit with ${base}.`);
}
