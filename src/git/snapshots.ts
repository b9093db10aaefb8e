import { cpSync, existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { join, relative } from "node:path";
import { tempRoot } from "../util/folders.ts";
import { isWithin, realPath } from "../util/paths.ts";
import { removeTree } from "../util/remove.ts";
import type { Env } from "../util/types.ts";
import type { Checkout } from "./checkout.ts";

const SUBMODULE_MODE = "160000";

export interface TreeDifference {
  /** From the repository's root. */
  paths: string[];
  /** A patch holds only a repository's commit id, not its files. */
  touchesRepositories: boolean;
}

/** Records a checkout's files as git trees, with an index and objects of its own: the repository is only read. */
export class Snapshots implements Disposable {
  /** Lets another git command read the recorded trees. */
  readonly objectsEnv: Env;
  readonly #checkout: Checkout;
  readonly #folder: string;
  readonly #env: Env;
  readonly #leftOut: () => readonly string[];

  /** Changes to the files and folders in `leftOut` are in no comparison or patch. */
  constructor(checkout: Checkout, leftOut: () => readonly string[] = () => []) {
    this.#checkout = checkout;
    this.#leftOut = leftOut;
    this.#folder = mkdtempSync(join(tempRoot(checkout.env), "phi-git-"));
    const [objects, index] = [join(this.#folder, "objects"), join(this.#folder, "index")];
    const realIndex = join(checkout.gitDir, "index");
    mkdirSync(objects);
    // The copy spares git from reading unchanged files; git judges by its time which of those it can trust.
    if (existsSync(realIndex)) cpSync(realIndex, index, { preserveTimestamps: true });
    this.objectsEnv = {
      GIT_OBJECT_DIRECTORY: objects,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(checkout.objects),
    };
    this.#env = { ...this.objectsEnv, GIT_INDEX_FILE: index };
  }

  /** Gives the id of a tree with every file that git tracks or does not ignore, as it is on disk. */
  async take(signal?: AbortSignal): Promise<string> {
    const options = { env: this.#env, signal };
    const settings = ["-c", "core.looseCompression=0", "-c", "core.safecrlf=false", "-c", "core.splitIndex=false"];
    const [forced] = await Promise.all([
      this.#checkout.bytes(["ls-files", "--cached", "--ignored", "--exclude-standard", "-z"], { signal }),
      this.#checkout.bytes([...settings, "add", "--all"], options),
    ]);
    if (forced.length > 0) {
      await this.#checkout.bytes([...settings, "update-index", "--add", "--remove", "-z", "--stdin"], {
        ...options,
        input: forced,
      });
    }
    return this.#checkout.text(["write-tree"], options);
  }

  async compare(from: string, to: string): Promise<TreeDifference> {
    if (from === to) return { paths: [], touchesRepositories: false };
    const records = await this.#checkout.records(this.#diff("-z", from, to), { env: this.#env });
    const modes = records.filter((_, index) => index % 2 === 0).flatMap((record) => record.slice(1).split(" ", 2));
    return {
      paths: records.filter((_, index) => index % 2 === 1),
      touchesRepositories: modes.includes(SUBMODULE_MODE),
    };
  }

  patch(from: string, to: string): Promise<Uint8Array> {
    return this.#checkout.bytes(this.#diff("--patch", "--binary", "--find-renames", from, to), { env: this.#env });
  }

  [Symbol.dispose](): void {
    removeTree(this.#folder);
  }

  #diff(...args: string[]): string[] {
    const { root } = this.#checkout;
    const exclusions = this.#leftOut()
      .map((path) => realPath(path))
      .filter((path) => path !== root && isWithin(path, root))
      .map((path) => `:(exclude,literal)${relative(root, path)}`);
    return ["diff-tree", "-r", ...args, "--", ...exclusions];
  }
}
