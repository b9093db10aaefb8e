import { basename, dirname, join, relative } from "node:path";
import type { Baseline } from "../../changes/baseline.ts";
import { Folder, liesIn } from "../../changes/folder.ts";
import { isCache } from "../../changes/ignored-files.ts";
import { type PathPattern, pathPattern, type PatternBase, verdictOn } from "../../changes/patterns.ts";
import { type Survey, survey } from "../../changes/survey.ts";
import type { Inspection, Tracker } from "../../job/work/tracker.ts";
import { orUndefined, UsageError } from "../../util/errors.ts";
import { isWithin, realPath, statOf } from "../../util/paths.ts";
import { changesRunnerPart, isManifest, isRunnerFile } from "./runner-config.ts";

/** Where a protected symlink led at the start. */
interface LinkTarget {
  path: string;
  /** Stands for what is there, if that is outside the tree. */
  outside?: Survey;
}

/** Files that a run may not change, delete or add to. It compares content, and trusts nothing that the run can write. */
export class Protection {
  readonly #patterns: readonly PathPattern[];
  readonly #base: PatternBase;
  readonly #commands: string;
  readonly #links = new Map<string, LinkTarget>();
  /** The paths in the tree that those lead to. */
  readonly #targets = new Set<string>();
  /** Patterns that match nothing but ignored files, which are then meant. */
  readonly #forIgnored: PathPattern[] = [];
  /** Those of their files that lie in folders too large to save. */
  readonly #unlisted = new Map<string, string>();

  /** `commands` are the job's checks. */
  constructor(globs: readonly string[], base: PatternBase, commands: string) {
    this.#patterns = globs.map((glob) => pathPattern(glob, base));
    this.#base = base;
    this.#commands = commands;
  }

  /** Throws for a pattern that matches nothing, which is as a rule misspelt. */
  async start(tracker: Tracker): Promise<void> {
    const { baseline } = tracker;
    const { tree, backups, repositories } = baseline;
    const [untracked, ignored] = [false, true].map((isIgnored) =>
      [...backups.records].flatMap(([path, backup]) => (Boolean(backup.isIgnored) === isIgnored ? path : [])),
    ) as [string[], string[]];
    for (const pattern of this.#patterns.filter(({ isException }) => !isException)) {
      const isTracked = await Promise.all(repositories.map((each) => each.hasPath(pattern.matches)));
      if (isTracked.includes(true) || untracked.some(pattern.matches) || isRunnerFile(pattern.text, this.#commands)) {
        continue;
      }
      this.#forIgnored.push(pattern);
      const large = baseline.unlisted
        .flatMap((folder) => tree.files(folder))
        .filter((path) => pattern.matches(path) && !isCache(path));
      for (const path of large) this.#unlisted.set(path, await tree.digest(path));
      if (large.length > 0 || ignored.some(pattern.matches)) continue;
      throw new UsageError(`--protect ${pattern.text} matches no file in the working directory.`);
    }
    const links = [
      ...(await Promise.all(repositories.map((each) => each.links()))).flat(),
      ...untracked.filter((path) => tree.file(path)?.isSymbolicLink()),
    ];
    // A target may hold links of its own.
    for (let next: string[]; (next = links.filter((path) => !this.#links.has(path) && this.covers(path))).length > 0;) {
      for (const path of next) this.#links.set(path, await this.#follow(path, tracker));
      for (const path of next) this.#targets.add(relative(tracker.root, this.#links.get(path)!.path));
    }
  }

  /** Whether no part of a file may change. Paths are from the tree's root. */
  covers(path: string): boolean {
    return verdictOn(path, this.#patterns) ?? (liesIn(path, this.#targets) || this.#isRunnerFile(path));
  }

  /** Whether it takes a file's content to judge it. */
  watches(path: string): boolean {
    return this.covers(path) || isManifest(path) || basename(path) === ".gitignore";
  }

  /** What is protected and not as it was. */
  async violations(tracker: Tracker, { paths, ignored }: Inspection): Promise<string[]> {
    const { tree, backups } = tracker.baseline;
    const found = new Set(paths.filter((path) => !isCache(path) && this.covers(path)));
    const isJudgedInPart = (path: string): boolean => isManifest(path) && verdictOn(path, this.#patterns) === undefined;
    for (const path of paths.filter(isJudgedInPart)) {
      if (changesRunnerPart(path, backups.folder.read(path), tree.read(path))) {
        found.add(`the test settings or scripts in ${path}`);
      }
    }
    // `go test ./...` leaves out a folder that has become a module of its own.
    for (const path of paths.filter((each) => each.endsWith("/go.mod") && !backups.folder.file(each))) {
      const isCutOff = (each: string): boolean => isWithin(each, dirname(path)) && this.covers(each);
      if (await tracker.baseline.repositoryOf(path).hasPath(isCutOff)) found.add(path);
    }
    const newRules = [...paths, ...ignored]
      .filter((path) => basename(path) === ".gitignore" && !isCache(path))
      .map((path) => dirname(`/${path}`));
    for (const path of ignored.filter((each) => !isCache(each) && this.covers(each))) {
      // Build output is let off, but not by a new rule, and not a runner's file among the sources.
      const isNewlyIgnored = !backups.records.has(path) && newRules.some((folder) => isWithin(`/${path}`, folder));
      const isMeant =
        isNewlyIgnored || liesIn(path, this.#targets) || this.#forIgnored.some(({ matches }) => matches(path));
      if (isMeant || (this.#isRunnerFile(path) && !(await inIgnoredFolder(tracker.baseline, path)))) found.add(path);
    }
    for (const [path, digest] of this.#unlisted) if ((await tree.digest(path)) !== digest) found.add(path);
    for (const [path, target] of this.#links) {
      if (!Bun.deepEquals(await this.#follow(path, tracker), target)) found.add(path);
    }
    return [...found].sort();
  }

  #isRunnerFile(path: string): boolean {
    return isRunnerFile(relative(`/${this.#base.prefix}`, `/${path}`), this.#commands);
  }

  async #follow(link: string, { root, baseline: { tree } }: Tracker): Promise<LinkTarget> {
    const view = tree.path.slice(0, -root.length);
    const path = orUndefined(() => realPath(join(root, link), view)) ?? join(root, link);
    const isFile = !isWithin(path, root) && statOf(view + path)?.isFile();
    return { path, outside: isFile ? await survey(new Folder(view + dirname(path)), [basename(path)]) : undefined };
  }
}

async function inIgnoredFolder(baseline: Baseline, path: string): Promise<boolean> {
  const [repository, folder] = [baseline.repositoryOf(path), `${dirname(path)}/`];
  if (folder === "./" || folder === repository.record.prefix) return false;
  return (
    (await repository.ignoredAmong([folder])).length > 0 &&
    !(await repository.hasPath((each) => each.startsWith(folder)))
  );
}
