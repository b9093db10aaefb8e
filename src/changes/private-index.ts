import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Checkout } from "../git/checkout.ts";
import { gitPath } from "../git/repository.ts";
import { asRecords, type GitOptions, gitOutput, recordsOf, runGit } from "../git/run.ts";
import { once } from "../util/async.ts";
import { userHome } from "../util/folders.ts";
import { namesIn } from "../util/paths.ts";
import { decodeText } from "../util/text.ts";
import { Folder } from "./folder.ts";

/** Up to this many paths are looked up one by one, and named on a command line. */
const FEW_PATHS = 100;
/** The settings that decide which files git sees and how it stores them. None of them runs a program. */
const CONTENT_SETTINGS =
  /^(?:core\.(?:autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|extensions\.objectformat)$/;

export interface IndexEntry {
  mode: string;
  oid: string;
}

export interface Listing {
  entryOf: (path: string) => IndexEntry | undefined;
  paths(): Iterable<string>;
  links(): string[];
  submodules: string[];
  /** The files that git had been told not to look at. */
  flagged: string[];
  attributeFiles: string[];
}

/** A working tree as git is to read it. */
export interface GitPlace extends Pick<GitOptions, "env" | "addDirs" | "namespace"> {
  root: string;
}

export interface Where {
  /** Whether to read the checkout that a mounted copy covers, in place of the copy. */
  inOriginal?: boolean;
  signal?: AbortSignal;
}

export interface IndexSource {
  /** Absent for a folder that is no repository. */
  checkout?: Checkout;
  /** Git's config there, the last value of each key. */
  config: Readonly<Record<string, string>>;
  /** Further folders to find objects in. */
  objects: readonly string[];
}

export async function configOf(checkout: Checkout): Promise<Record<string, string>> {
  const settings = (await checkout.records(["config", "--list", "-z"])).map((record) => record.split("\n"));
  return Object.fromEntries(
    settings.map(([key = "", ...value]) => [key, value.length > 0 ? value.join("\n") : "true"]),
  );
}

/** The user's own file of ignore rules or attributes. */
export function userGitFile(config: IndexSource["config"], kind: "ignore" | "attributes", place: GitPlace): string {
  const { root, env } = place;
  const named = config[kind === "ignore" ? "core.excludesfile" : "core.attributesfile"];
  return named ? gitPath(named, root, env) : join(env.XDG_CONFIG_HOME || join(userHome(env), ".config"), "git", kind);
}

function configFile(config: IndexSource["config"], place: GitPlace): string {
  const settings = Object.entries({
    ...Object.fromEntries(Object.entries(config).filter(([key]) => CONTENT_SETTINGS.test(key))),
    "core.excludesfile": userGitFile(config, "ignore", place),
    "core.attributesfile": userGitFile(config, "attributes", place),
    "core.repositoryformatversion": "1",
    "core.loosecompression": "0",
    "core.safecrlf": "false",
  });
  return settings.map(([key, value]) => `[${key.replace(".", "] ")} = ${JSON.stringify(value)}\n`).join("");
}

/**
 * A repository of phi's own around a copy of a checkout's index. It goes on knowing the tracked files as they were,
 * whatever a command does to `.git`, and it has no hooks and no filters.
 */
export class PrivateIndex {
  readonly gitDir: string;
  readonly place: GitPlace;

  static create(gitDir: string, place: GitPlace, { checkout, config, objects }: IndexSource): PrivateIndex {
    for (const name of ["objects/info", "refs", "info"]) mkdirSync(join(gitDir, name), { recursive: true });
    writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
    writeFileSync(join(gitDir, "config"), configFile(config, place));
    writeFileSync(join(gitDir, "objects/info/alternates"), objects.join("\n"));
    if (checkout) {
      const own = new Folder(gitDir);
      // Git judges by the index's time which of its entries it can trust, and the copy keeps that.
      for (const name of namesIn(checkout.gitDir)) {
        if (/^(?:index|sharedindex\.\w+)$/.test(name)) own.copyFrom(new Folder(checkout.gitDir), name);
      }
      for (const name of ["info/exclude", "info/attributes"]) own.copyFrom(new Folder(checkout.commonDir), name);
    }
    return new PrivateIndex(gitDir, place);
  }

  constructor(gitDir: string, place: GitPlace) {
    this.gitDir = gitDir;
    this.place = place;
  }

  /** For a command that reads the working tree, and no objects: in a namespace, those are the copy's to destroy. */
  inTree(args: readonly string[], options: Partial<GitOptions> = {}): Promise<Uint8Array> {
    const { root, namespace } = this.place;
    return gitOutput(args, this.#options(root, { namespace, ...options }));
  }

  /** For a command that works on a folder of phi's own in place of the working tree. */
  inFolder(folder: string, args: readonly string[], options: Partial<GitOptions> = {}): Promise<Uint8Array> {
    mkdirSync(folder, { recursive: true });
    return gitOutput(args, this.#options(folder, options));
  }

  /** Where this process finds what git knows by an absolute path. */
  locate(path: string): string {
    return (this.place.namespace?.root ?? "") + path;
  }

  /** From now on, git looks at the flagged files too. */
  async list(): Promise<Listing> {
    const listing = `\0${decodeText(await this.inFolder(this.gitDir, ["ls-files", "--stage", "-v", "-z"]))}`;
    const pathsOf = (pattern: RegExp): string[] => Array.from(listing.matchAll(pattern), ([, path = ""]) => path);
    const flagged = pathsOf(/\0[Sa-z] [^\t]*\t([^\0]*)/g);
    for (const flag of flagged.length > 0 ? ["--no-assume-unchanged", "--no-skip-worktree"] : []) {
      await this.inFolder(this.gitDir, ["update-index", flag, "-z", "--stdin"], { input: asRecords(flagged) });
    }
    const entriesIn = (text: string): Map<string, IndexEntry> => {
      const matches = text.matchAll(/\0. (?!160000)(\d+) (\w+) \d\t([^\0]*)/g);
      return new Map(matches.map(([, mode = "", oid = "", path = ""]) => [path, { mode, oid }]));
    };
    const all = once(() => entriesIn(listing));
    let lookups = 0;
    function entryOf(path: string): IndexEntry | undefined {
      if (++lookups > FEW_PATHS) return all().get(path);
      const at = listing.indexOf(`\t${path}\0`);
      return at < 0
        ? undefined
        : entriesIn(listing.slice(listing.lastIndexOf("\0", at), at + path.length + 1)).get(path);
    }
    const attributeFiles = listing.includes(".gitattributes\0") ? pathsOf(/\t((?:[^\0]*\/)?\.gitattributes)\0/g) : [];
    const submodules = pathsOf(/\0. 160000 [^\t]*\t([^\0]*)/g);
    return {
      ...{ entryOf, submodules, flagged, attributeFiles },
      paths: () => listing.matchAll(/\0. (?!160000)[^\t]*\t([^\0]*)/g).map(([, path = ""]) => path),
      links: () => pathsOf(/\0. 120000 [^\t]*\t([^\0]*)/g),
    };
  }

  /** The tracked files that may have changed: git compares times and sizes here, not content. */
  async touched(where: Where): Promise<string[]> {
    return recordsOf(await this.#read(["diff-files", "--name-only", "-z", "--ignore-submodules=all"], where));
  }

  /** Takes in the times of files whose content is as the index has it, as after a copy. */
  async refresh(where: Where): Promise<void> {
    await this.#read(["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"], where);
  }

  /** Ignored or not. A folder with no tracked file is listed whole. */
  async untracked(where: Where): Promise<string[]> {
    return recordsOf(await this.#read(["ls-files", "--others", "--directory", "-z"], where));
  }

  /** The files whose staged content is not that of a commit. */
  async stagedSince(commit: string): Promise<string[]> {
    const args = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", commit];
    return this.inFolder(this.gitDir, args).then(recordsOf, () => []);
  }

  /** Those of the paths that an ignore rule covers. */
  async ignoredAmong(paths: readonly string[]): Promise<Set<string>> {
    const { root, namespace } = this.place;
    // A leading `./` keeps a name that starts with a colon from being read as a pathspec.
    const options = this.#options(root, { namespace, input: asRecords(paths.map((path) => `./${path}`)) });
    const { stdout } = await runGit(["check-ignore", "--no-index", "-z", "--stdin"], options);
    return new Set(recordsOf(stdout).map((path) => path.slice(2)));
  }

  /** The ignored files that another index tracks, as after `git add --force`. */
  async forcedInto(index: string): Promise<string[]> {
    const args = ["ls-files", "--cached", "--ignored", "--exclude-standard", "-z"];
    return this.inTree(args, { env: { GIT_INDEX_FILE: index } }).then(recordsOf, () => []);
  }

  /** Writes tracked files as the index has them into a folder. */
  async checkOut(paths: readonly string[], folder: string): Promise<void> {
    await this.inFolder(folder, ["checkout-index", "--force", "-z", "--stdin"], { input: asRecords(paths) });
  }

  /** The size that each file had on disk, which tells whether it had CRLF there. */
  async sizesOnDisk(paths: readonly string[]): Promise<Map<string, number>> {
    const args = ["--literal-pathspecs", "ls-files", "--debug", "-z", "--", ...(paths.length > FEW_PATHS ? [] : paths)];
    const entries = decodeText(await this.inFolder(this.gitDir, args)).matchAll(/([^\0]*)\0[^]*?size: (\d+).*\n/g);
    const wanted = new Set(paths);
    return new Map(entries.flatMap(([, path = "", size]) => (wanted.has(path) ? [[path, Number(size)] as const] : [])));
  }

  /** The content of each object, by any name that git takes. */
  async blobs(names: readonly string[]): Promise<(Buffer | undefined)[]> {
    const input = names.map((name) => `${name.replaceAll("\n", " ")}\n`).join("");
    let rest = Buffer.from(await this.inFolder(this.gitDir, ["cat-file", "--batch=%(objectsize)"], { input }));
    return names.map(() => {
      const start = rest.indexOf("\n") + 1;
      const size = Number(rest.toString("latin1", 0, start));
      const content = Number.isNaN(size) ? undefined : rest.subarray(start, start + size);
      rest = rest.subarray(content ? start + size + 1 : start);
      return content;
    });
  }

  #read(args: readonly string[], { signal, inOriginal }: Where): Promise<Uint8Array> {
    return this.inTree(args, { signal, ...(inOriginal && { namespace: undefined }) });
  }

  #options(cwd: string, options: Partial<GitOptions>): GitOptions {
    const { root, env, addDirs = [] } = this.place;
    const own = {
      PATH: env.PATH,
      HOME: this.gitDir,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_DIR: this.gitDir,
      GIT_WORK_TREE: cwd,
    };
    return { ...options, cwd, addDirs: [root, ...addDirs], isOwn: true, env: { ...own, ...options.env } };
  }
}
