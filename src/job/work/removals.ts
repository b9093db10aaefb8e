import { join, relative, resolve } from "node:path";
import { parentsOf } from "../../changes/folder.ts";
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

/** What a command plainly sets out to remove with `rm`, `git clean` or `find`. Paths are from the tree's root. */
export class Removals {
  readonly #patterns: { glob: Bun.Glob; text: string; partly: boolean }[] = [];

  constructor(command: string, { root, cwd }: { root: string; cwd: string }) {
    let folder = cwd;
    for (const words of readScript(command).programs) {
      if (words[0] === "cd") folder = resolve(folder, words[1] ?? "/");
      const { targets, partly = false } = removedBy(words);
      for (const text of targets.map((target) => relative(root, resolve(folder, target)) || "*")) {
        this.#patterns.push({ glob: new Bun.Glob(text), text, partly });
      }
    }
  }

  /** Whether it is worth looking in a folder. */
  mayReach(folder: string): boolean {
    const starts = this.#patterns.map(({ text }) => text.replace(/[*?[{].*/s, ""));
    return starts.some((start) => start.startsWith(folder) || folder.startsWith(start));
  }

  mayRemove(path: string): boolean {
    return this.#patterns.some(({ glob }) => covers(glob, path));
  }

  /** Whether all in a folder is sure to go. */
  empties(folder: string): boolean {
    return this.#patterns.some(({ glob, partly }) => !partly && covers(glob, `${folder}/anything`));
  }
}

function covers(glob: Bun.Glob, path: string): boolean {
  return [...parentsOf(path), path].some((each) => glob.match(each));
}
