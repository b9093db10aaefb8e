import { dirname, join } from "node:path";
import { satisfies, validRange } from "@renovatebot/pep440";
import type { Baseline } from "../../changes/baseline.ts";
import type { Folder } from "../../changes/folder.ts";
import { readScript } from "../../safety/permissions/shell.ts";
import { decodeFile } from "../../util/encoding.ts";
import { isObject, parseObject } from "../../util/types.ts";

interface Package {
  name: string;
  version: string;
  /** Its files and folders. */
  paths: string[];
}

/** npm and pip can install what no file records. Cargo, Go and the rest build only what their manifests list. */
interface Ecosystem {
  /** The package that an installed file describes, if any. */
  packageAt(tree: Folder, path: string): Package | undefined;
  /** Matches the files that list a project's dependencies. */
  lists: RegExp;
  /** For each time that a list names the package, whether it admits this version. */
  verdicts(list: string, installed: Package): boolean[];
}

const textOf = (tree: Folder, path: string): string => decodeFile(tree.read(path) ?? new Uint8Array());

const NPM: Ecosystem = {
  packageAt(tree, path) {
    const [, folder, name] = /^(.*?node_modules\/((?:@[^/]+\/)?[^/.@][^/]*))(?:\/package\.json)?$/.exec(path) ?? [];
    if (!folder || !name || folder.split("node_modules/").length > 2) return undefined;
    const manifest = parseObject(textOf(tree, `${folder}/package.json`));
    // Under pnpm the folder is a link, which is not followed.
    if (!manifest && !tree.file(folder)) return undefined;
    return { name, version: typeof manifest?.version === "string" ? manifest.version : "", paths: [folder] };
  },
  lists: /(?:^|\/)package\.json$/,
  verdicts: (list, { name, version }) =>
    Object.entries(parseObject(list) ?? {}).flatMap(([key, ranges]) => {
      const range = /dependencies$/i.test(key) && isObject(ranges) ? ranges[name] : undefined;
      if (typeof range !== "string") return [];
      // Tags, URLs and workspaces say nothing of the version.
      return !version || !/^[\d~^<>=]/.test(range) || Bun.semver.satisfies(version, range);
    }),
};

const PYTHON: Ecosystem = {
  packageAt(tree, path) {
    const [, name, version] = /\/(\w[\w.]*)-([^/]+)\.dist-info\/RECORD$/.exec(path) ?? [];
    if (!name || !version || !tree.file(path)) return undefined;
    const entries = new Set(textOf(tree, path).match(/^(?!__pycache__)\w[^/,]*/gm));
    return { name, version, paths: Array.from(entries, (entry) => join(dirname(dirname(path)), entry)) };
  },
  lists:
    /(?:requirements|constraints)[\w./-]*\.(?:txt|in)$|(?:^|\/)(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|Pipfile|environment\.ya?ml)$/,
  verdicts(list, { name, version }) {
    const specifier = String.raw`(?:\[.*?\])?((?:[ ,]*[<>=~!]=?=? *\d[\w.*+!]*)*)`;
    const mentions = list.replace(/#.*/g, "").matchAll(new RegExp(patternFor(name) + specifier, "gi"));
    return Array.from(
      mentions,
      ([, range = ""]) => !validRange(range.trim()) || satisfies(version, range.trim(), { prereleases: true }),
    );
  },
};

/** As a word, with any of the separators that Python takes for one. */
function patternFor(name: string): string {
  const parts = name.split(/[-_.]+/).map((part) => RegExp.escape(part));
  return String.raw`(?<![\w-])${parts.join("[-_.]+")}(?![\w-])`;
}

/** The packages that the model installed by name. The rest came from the project's lists, or along with these. */
export class NamedPackages {
  readonly #baseline: Baseline;
  /** By the file that describes each. `isNew` says that the start had no version of it. */
  readonly #installed = new Map<string, { ecosystem: Ecosystem; isNew: boolean }>();

  constructor(baseline: Baseline) {
    this.#baseline = baseline;
  }

  /** `changed` are the paths that an install command wrote, and `added` those that the start lacked. */
  note(command: string, changed: Iterable<string>, added: ReadonlySet<string>): void {
    const named = readScript(command).programs.flatMap((words) => {
      const verb = words.findIndex((word) => /^(?:install|i|add|update|up|upgrade)$/.test(word));
      return verb < 0 ? [] : words.slice(verb + 1);
    });
    for (const path of named.every((word) => word.startsWith("-")) ? [] : changed) {
      for (const ecosystem of [NPM, PYTHON]) {
        const found = ecosystem.packageAt(this.#baseline.tree, path);
        if (!found || !named.some((word) => new RegExp(`^${patternFor(found.name)}`, "i").test(word))) continue;
        this.#installed.set(path, { ecosystem, isNew: found.paths.every((each) => added.has(each)) });
      }
    }
  }

  /**
   * The files of those that another machine would lack, or have in another version, after it installed what the
   * project lists. `delivered` are the patch's files.
   */
  async unrecorded(delivered: readonly string[]): Promise<string[]> {
    if (this.#installed.size === 0) return [];
    const { tree, repositories } = this.#baseline;
    const tracked = await Promise.all(repositories.map(async (each) => Array.from(await each.paths())));
    const files = [...tracked.flat(), ...delivered];
    return Array.from(this.#installed).flatMap(([path, { ecosystem, isNew }]) => {
      const found = ecosystem.packageAt(tree, path);
      if (!found) return [];
      const lists = files.filter((file) => ecosystem.lists.test(file));
      const verdicts = lists.flatMap((list) => ecosystem.verdicts(textOf(tree, list), found));
      // A project with no list installs by hand, so there is nowhere to record it.
      const isUnrecorded = verdicts.length > 0 ? !verdicts.includes(true) : isNew && lists.length > 0;
      return isUnrecorded ? found.paths : [];
    });
  }
}
