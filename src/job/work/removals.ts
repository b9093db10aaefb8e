import { join, relative, resolve } from "node:path";
import type { Baseline } from "../../changes/baseline.ts";
import { parentsOf } from "../../changes/folder.ts";
import { holdsPackages, isBuildOutput } from "../../changes/ignored-files.ts";
import { readScript } from "../../safety/permissions/shell.ts";

interface Removal {
  /** Globs, from the command's folder. */
  targets: string[];
  /** Whether some of what they match may be spared. */
  partly?: boolean;
}

const isOperand = (word: string): boolean => !word.startsWith("-");

/** What `git clean` takes of the ignored files. */
function cleaned(args: readonly string[]): Removal {
  const letters = args.filter((word) => /^-\w/.test(word)).join("");
  if (!/x/i.test(letters) || letters.includes("n") || args.includes("--dry-run")) return { targets: [] };
  const partly = letters.includes("e") || args.some((word) => word.startsWith("--exclude"));
  const named = partly ? [] : args.filter(isOperand);
  return { targets: named.length > 0 ? named : ["."], partly };
}

function found(args: readonly string[]): Removal {
  const firstTest = args.findIndex((word) => !isOperand(word));
  const name = args.includes("-o") ? undefined : args.find((_, index) => args[index - 1] === "-name");
  const starts = firstTest > 0 ? args.slice(0, firstTest) : ["."];
  const removes = args.includes("-delete") || args.includes("rm");
  return { targets: removes ? starts.map((start) => (name ? join(start, "**", name) : start)) : [], partly: true };
}

function removedBy([program, ...args]: readonly string[]): Removal {
  if (program === "rm") return { targets: args.filter(isOperand) };
  if (program === "git" && args[0] === "clean") return cleaned(args.slice(1));
  return program === "find" ? found(args) : { targets: [] };
}

/** What a command plainly sets out to remove from large ignored folders, with `rm`, `git clean` or `find`. */
export class Removals {
  readonly #baseline: Baseline;
  /** From the tree's root. */
  readonly #patterns: { glob: Bun.Glob; fixedStart: string; partly: boolean }[] = [];

  constructor(command: string, baseline: Baseline, { root, cwd }: { root: string; cwd: string }) {
    this.#baseline = baseline;
    let folder = cwd;
    for (const words of baseline.unlisted.length > 0 ? readScript(command).programs : []) {
      if (words[0] === "cd") folder = resolve(folder, words[1] ?? "/");
      const { targets, partly = false } = removedBy(words);
      for (const text of targets.map((target) => relative(root, resolve(folder, target)) || "*")) {
        this.#patterns.push({ glob: new Bun.Glob(text), fixedStart: text.replace(/[*?[{].*/s, ""), partly });
      }
    }
  }

  /** The files that may go, and that no tool would make again. */
  irreplaceableFiles(): string[] {
    const { tree, unlisted } = this.#baseline;
    const mayReach = (folder: string): boolean =>
      this.#patterns.some(({ fixedStart }) => fixedStart.startsWith(folder) || folder.startsWith(fixedStart));
    return unlisted
      .filter((folder) => mayReach(folder) && !isBuildOutput(`${folder}/`) && !holdsPackages(tree, folder))
      .flatMap((folder) => tree.files(folder))
      .filter((path) => this.#patterns.some(({ glob }) => covers(glob, path)));
  }

  /** The folders of installed packages that are sure to be emptied. */
  packageFolders(): string[] {
    const { tree, unlisted } = this.#baseline;
    const isEmptied = (folder: string): boolean =>
      this.#patterns.some(({ glob, partly }) => !partly && covers(glob, `${folder}/anything`));
    return unlisted.filter((folder) => isEmptied(folder) && holdsPackages(tree, folder));
  }
}

function covers(glob: Bun.Glob, path: string): boolean {
  return [...parentsOf(path), path].some((each) => glob.match(each));
}
