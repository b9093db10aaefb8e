import { PhiError } from "../util/errors.ts";
import { decodeText, oneLine } from "../util/text.ts";
import type { Env } from "../util/types.ts";
import { runRemoteGit } from "./remote.ts";
import { type GitOptions, runGit, settingsEnv } from "./run.ts";

interface BareOptions {
  env: Env;
  signal: AbortSignal;
}

/** A repository of phi's own with no working tree. Nothing that it fetches is checked out, so none of it can run. */
export class BareRepository {
  readonly #options: BareOptions & { cwd: string };

  /** `dir` must exist. */
  static async create(dir: string, options: BareOptions): Promise<BareRepository> {
    const repository = new BareRepository(dir, options);
    await repository.text(["init", "-q", "--bare", "--template="]);
    return repository;
  }

  private constructor(dir: string, { env, signal }: BareOptions) {
    // A git hook that runs phi has these set, for the user's repository.
    const { GIT_INDEX_FILE: _index, GIT_WORK_TREE: _tree, ...inherited } = env;
    this.#options = { cwd: dir, env: { ...inherited, GIT_DIR: dir }, signal };
  }

  async text(args: readonly string[], { input, env }: Partial<GitOptions> = {}): Promise<string> {
    const { exitCode, stdout, stderr } = await runGit(args, {
      ...this.#options,
      input,
      env: { ...this.#options.env, ...env },
    });
    if (exitCode !== 0) throw new PhiError("git", oneLine(stderr, 300) || `exit ${exitCode}`);
    return decodeText(stdout).trim();
  }

  /** `config` goes through the environment, since it may hold a login and anyone can see a command line. */
  remote(args: readonly string[], config: readonly [string, string][]): Promise<string> {
    const { env } = this.#options;
    return runRemoteGit(args, { ...this.#options, env: { ...env, ...settingsEnv(env, config) } });
  }
}
