import { UsageError } from "../util/errors.ts";
import { decodeText } from "../util/text.ts";
import type { Env } from "../util/types.ts";
import { type GitOptions, gitOutput, recordsOf } from "./run.ts";

/** A git working tree, pinned to the folders that it had when it was found: a run cannot redirect it. */
export class Checkout {
  readonly root: string;
  readonly gitDir: string;
  /** What all the repository's working trees share: config and refs. */
  readonly commonDir: string;
  readonly objects: string;
  /** The path from `root` to the directory that it was found from: empty, or ending in a slash. */
  readonly prefix: string;
  readonly env: Env;
  /** Folders that commands can write to, from which no `git` is taken. */
  readonly addDirs: readonly string[];

  /** Throws git's own reason if the directory is in no repository. */
  static async find(options: GitOptions): Promise<Checkout> {
    const folders = ["--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "objects", "--show-prefix"];
    return new Checkout(
      decodeText(await gitOutput(["rev-parse", "--path-format=absolute", ...folders], options)),
      options,
    );
  }

  private constructor(folders: string, { env, addDirs = [] }: GitOptions) {
    [this.root = "", this.gitDir = "", this.commonDir = "", this.objects = "", this.prefix = ""] = folders.split("\n");
    this.env = env;
    this.addDirs = addDirs;
  }

  bytes(args: readonly string[], options: Partial<GitOptions> = {}): Promise<Uint8Array> {
    const { GIT_INDEX_FILE: _callersIndex, ...inherited } = this.env;
    const env = { ...inherited, GIT_DIR: this.gitDir, GIT_WORK_TREE: this.root, ...options.env };
    return gitOutput(args, { ...options, cwd: this.root, env, addDirs: this.addDirs });
  }

  async text(args: readonly string[], options?: Partial<GitOptions>): Promise<string> {
    return decodeText(await this.bytes(args, options)).trim();
  }

  /** The full id of the commit that `ref` names. */
  commitOf(ref: string): Promise<string> {
    return this.text(["rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`]).catch((error: unknown) => {
      const problem = ref === "HEAD" ? "A worktree needs a repository with at least one commit." : undefined;
      throw new UsageError(problem ?? `${this.root} has no branch, tag or commit ${ref}.`, { cause: error });
    });
  }

  /** For commands that are given `-z`. */
  async records(args: readonly string[], options?: Partial<GitOptions>): Promise<string[]> {
    return recordsOf(await this.bytes(args, options));
  }
}
