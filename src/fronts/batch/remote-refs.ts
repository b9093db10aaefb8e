import pLimit from "p-limit";
import { runRemoteGit } from "../../git/remote.ts";
import { anySignal } from "../../util/async.ts";
import { messageOf, PhiError } from "../../util/errors.ts";
import { tempRoot } from "../../util/folders.ts";
import type { Env } from "../../util/types.ts";
import { PROTOCOLS } from "./sources.ts";

const AT_ONCE = 8;
const TIMEOUT_MS = 60_000;

/** Asks remote repositories what their refs stand for, each once, and fetches nothing. */
export class RemoteRefs {
  readonly #env: Env;
  readonly #signal?: AbortSignal;
  readonly #commits = new Map<string, Promise<string>>();
  readonly #limit = pLimit(AT_ONCE);

  constructor(env: Env, signal?: AbortSignal) {
    // With no repository, git reads the config of none.
    this.#env = { ...env, GIT_DIR: "/dev/null", GIT_ALLOW_PROTOCOL: `${PROTOCOLS}:file` };
    this.#signal = signal;
  }

  commitOf(url: string, ref: string = "HEAD"): Promise<string> {
    return this.#commits.getOrInsertComputed(`${ref} ${url}`, () => this.#limit(() => this.#ask(url, ref)));
  }

  async #ask(url: string, ref: string): Promise<string> {
    const signal = anySignal(this.#signal, AbortSignal.timeout(TIMEOUT_MS));
    const options = { cwd: tempRoot(this.#env), env: this.#env, signal };
    const listed = await runRemoteGit(["ls-remote", "--", url, ref, `${ref}^{}`], options).catch((error: unknown) => {
      this.#signal?.throwIfAborted();
      throw new PhiError("git", `Cannot reach ${url}: ${messageOf(error)}`, { cause: error });
    });
    const commits = new Map(listed.split("\n").map((line) => [line.split("\t")[1], line.split("\t")[0]]));
    // The order in which `git fetch` tries them. `^{}` is the commit of an annotated tag.
    const names = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].map((prefix) => prefix + ref);
    const commit = names.map((name) => commits.get(`${name}^{}`) ?? commits.get(name)).find(Boolean);
    if (commit || /^[\da-f]{40,64}$/i.test(ref)) return commit ?? ref.toLowerCase();
    throw new PhiError("git", `${url} has no branch or tag ${ref}.`);
  }
}
