import { mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { untilAborted } from "../core/async.ts";
import { messageOf, PhiError, UsageError } from "../core/errors.ts";
import { oneLine } from "../core/text.ts";
import type { Env } from "../core/types.ts";
import { Checkout } from "../job/git/checkout.ts";
import { workingDirectory } from "../job/settings/load.ts";
import { findProgram, isWithin } from "../workspace/paths.ts";
import type { Scratch } from "./scratch.ts";
import { fingerprint, isRemote, type Task } from "./task.ts";

const FETCH_TIMEOUT_MS = 30 * 60_000;
const PROTOCOLS = "https:http:ssh:git";

/** What a task's worktree is made from. */
export interface Source {
  checkout: Checkout;
  /** Absent for the files as they are now. */
  commit?: string;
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
  readonly #found = new Map<string, Promise<Source>>();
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
  find(task: Task, scope: string = ""): Promise<Source> {
    const { repo, ref } = task;
    const key = JSON.stringify([scope, repo, repo ? "" : task.cwd, ref]);
    return this.#found.getOrInsertComputed(key, () => {
      const found = repo && isRemote(repo) ? this.#fetch(repo, ref) : this.#local(task);
      found.catch(() => this.#found.delete(key));
      return found;
    });
  }

  async #local({ repo, cwd, ref }: Task): Promise<Source> {
    const folder = this.folder(repo ?? cwd);
    const checkout = await Checkout.find({ ...this.#options, cwd: folder }).catch((error: unknown) => {
      const advice = repo || ref ? messageOf(error) : "A task that may write needs one; else pass --mode read-only.";
      throw new UsageError(`${folder} is not in a git repository that phi can read. ${advice}`, { cause: error });
    });
    const commit = await checkout.commitOf(ref ?? "HEAD");
    return { checkout, commit: repo || ref ? commit : undefined };
  }

  async #fetch(url: string, ref: string = "HEAD"): Promise<Source> {
    const { folder, oneAtATime } = this.#copies.getOrInsertComputed(url, () => ({
      folder: mkdtempSync(join(this.#options.scratch.folder(), "repo-")),
      oneAtATime: pLimit(1),
    }));
    return oneAtATime(async () => {
      const local = `refs/phi/${fingerprint(ref)}`;
      await this.#git(folder, ["init", "--quiet", "--template="]);
      await this.#git(folder, ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--", url, `+${ref}:${local}`]);
      const checkout = await Checkout.find({ cwd: folder, env: this.#envFor(folder) });
      return { checkout, commit: await checkout.commitOf(local) };
    }).catch((error: unknown) => {
      throw new PhiError("git", `Cannot fetch ${ref} from ${url}: ${messageOf(error)}`, { cause: error });
    });
  }

  #envFor(folder: string): Env {
    return { ...this.#options.env, GIT_DIR: join(folder, ".git"), GIT_WORK_TREE: folder, GIT_INDEX_FILE: undefined };
  }

  /** With the user's own git settings and credentials, in a repository that phi made, and with nobody to ask. */
  async #git(cwd: string, args: readonly string[]): Promise<void> {
    const git = findProgram("git", this.#options);
    if (!git) throw new Error("git was not found. Install it, or put it on PATH.");
    const signal = AbortSignal.any([this.#options.signal, AbortSignal.timeout(FETCH_TIMEOUT_MS)]);
    const protocols = this.#options.confined ? PROTOCOLS : `${PROTOCOLS}:file`;
    const child = Bun.spawn([git, "-c", "core.hooksPath=/dev/null", ...args], {
      cwd,
      env: { ...this.#envFor(cwd), GIT_TERMINAL_PROMPT: "0", GIT_ALLOW_PROTOCOL: protocols },
      stdio: ["ignore", "ignore", "pipe"],
      // Without a terminal, ssh cannot ask for a password either.
      detached: true,
      signal,
    });
    const problem = await untilAborted(child.stderr.text(), signal);
    if ((await child.exited) !== 0) throw new Error(oneLine(problem, 300));
  }
}
