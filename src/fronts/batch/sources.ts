import { mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { Checkout } from "../../git/checkout.ts";
import { branchOf, type Provenance, repositoryAt, withoutLogin } from "../../git/provenance.ts";
import { runRemoteGit } from "../../git/remote.ts";
import { workingDirectory } from "../../settings/load.ts";
import { anySignal } from "../../util/async.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import { isWithin, smallText } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import type { Scratch } from "./scratch.ts";
import { fingerprint, isRemote, type Task } from "./task.ts";

const FETCH_TIMEOUT_MS = 30 * 60_000;
export const PROTOCOLS = "https:http:ssh:git";

/** What a task's worktree is made from. */
export interface TaskSource {
  checkout: Checkout;
  /** Absent for the files as they are now. */
  commit?: string;
  provenance: Provenance;
}

export interface SourceOptions {
  cwd: string;
  env: Env;
  /** For the copies of remote repositories. */
  scratch: Scratch;
  /** Refuse what is on this machine but outside `cwd`. */
  confined?: boolean;
  signal: AbortSignal;
}

/** Finds the folders and repositories that tasks name. */
export class Sources {
  readonly #options: SourceOptions;
  readonly #found = new Map<string, Promise<TaskSource>>();
  readonly #copies = new Map<string, { folder: string; oneAtATime: LimitFunction }>();

  constructor(options: SourceOptions) {
    this.#options = options;
  }

  folder(path: string = "."): string {
    const { cwd, confined } = this.#options;
    const folder = workingDirectory(resolve(cwd, path));
    if (confined && !isWithin(folder, cwd)) throw new UsageError(`${path} is outside the worker's directory.`);
    return folder;
  }

  /** Within one `scope`, a ref is looked up once, so that all its tasks get the same commit. */
  find(task: Task, scope: string = ""): Promise<TaskSource> {
    const { repo, ref } = task;
    const key = JSON.stringify([scope, repo, repo ? "" : task.cwd, ref]);
    return this.#found.getOrInsertComputed(key, () => {
      const found = repo && isRemote(repo) ? this.#fetch(repo, ref) : this.#local(task);
      found.catch(() => this.#found.delete(key));
      return found;
    });
  }

  async #local({ repo, cwd, ref }: Task): Promise<TaskSource> {
    const folder = this.folder(repo ?? cwd);
    const checkout = await Checkout.find({ ...this.#options, cwd: folder }).catch((error: unknown) => {
      const advice = repo || ref ? messageOf(error) : "A task that may write needs one; else pass --mode read-only.";
      throw new UsageError(`${folder} is not in a git repository that phi can read. ${advice}`, { cause: error });
    });
    const commit = await checkout.commitOf(ref ?? "HEAD");
    const fullName = await checkout.text(["rev-parse", "--symbolic-full-name", ref ?? "HEAD"]);
    const provenance = { repository: repositoryAt(checkout.root), commit, branch: branchOf(fullName) };
    return { checkout, commit: repo || ref ? commit : undefined, provenance };
  }

  async #fetch(url: string, ref: string = "HEAD"): Promise<TaskSource> {
    const { folder, oneAtATime } = this.#copies.getOrInsertComputed(url, () => ({
      folder: mkdtempSync(join(this.#options.scratch.folder(), "repo-")),
      oneAtATime: pLimit(1),
    }));
    return oneAtATime(async () => {
      const local = `refs/phi/${fingerprint(ref)}`;
      await this.#git(folder, ["init", "--quiet", "--template="]);
      await this.#git(folder, ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--", url, `+${ref}:${local}`]);
      const checkout = await Checkout.find({ cwd: folder, env: this.#envFor(folder) });
      const commit = await checkout.commitOf(local);
      const branch = /^\w+\t[^\t]*\tbranch '(\S+)' of /.exec(smallText(join(checkout.gitDir, "FETCH_HEAD")) ?? "")?.[1];
      return { checkout, commit, provenance: { repository: withoutLogin(url), commit, branch } };
    }).catch((error: unknown) => {
      throw new PhiError("git", `Cannot fetch ${ref} from ${url}: ${messageOf(error)}`, { cause: error });
    });
  }

  #envFor(folder: string): Env {
    return { ...this.#options.env, GIT_DIR: join(folder, ".git"), GIT_WORK_TREE: folder, GIT_INDEX_FILE: undefined };
  }

  #git(cwd: string, args: readonly string[]): Promise<string> {
    const { signal, confined } = this.#options;
    const env = { ...this.#envFor(cwd), GIT_ALLOW_PROTOCOL: confined ? PROTOCOLS : `${PROTOCOLS}:file` };
    return runRemoteGit(args, { cwd, env, signal: anySignal(signal, AbortSignal.timeout(FETCH_TIMEOUT_MS)) });
  }
}
