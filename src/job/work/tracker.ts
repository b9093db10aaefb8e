import { join, relative, resolve } from "node:path";
import type { Baseline, Changes } from "../../changes/baseline.ts";
import { Folder, liesIn } from "../../changes/folder.ts";
import type { LookOptions } from "../../changes/look.ts";
import { makePatch, type Patch } from "../../changes/patch.ts";
import type { GitPlace } from "../../changes/private-index.ts";
import type { Work } from "../../changes/work.ts";
import type { PrivateCopy } from "../../copy/private-copy.ts";
import type { Access } from "../../core/tool.ts";
import type { Safety } from "../../safety/index.ts";
import { filesystemPolicy, restoredNote, ruleAt } from "../../safety/permissions/filesystem-policy.ts";
import { once } from "../../util/async.ts";
import { orUndefined } from "../../util/errors.ts";
import { isWithin, listPaths, realPath } from "../../util/paths.ts";
import { CLOCK_TICK_MS } from "../../workspace/kernel.ts";
import { Byproducts } from "./byproducts.ts";
import { filterInSandbox } from "./filter.ts";
import { ForeignChanges } from "./foreign.ts";
import { isAllowedVerbatim, isInstall } from "./installs.ts";
import type { NamedPackages } from "./packages.ts";
import { Removals } from "./removals.ts";
import { leadsNowhereElse, Untracked } from "./untracked.ts";

const MAX_WATCHED_WORDS = 200;

export interface TrackerSetup {
  baseline: Baseline;
  /** For its own files. */
  folder: string;
  place: GitPlace;
  copy?: PrivateCopy;
  safety: Safety;
  allow: readonly string[];
  /** Whether a check judges a patch of the work, so that it matters what commands do in ignored folders. */
  isJudged: boolean;
  /** Files that the checkout has and the copy lacks. */
  hidden: ReadonlySet<string>;
  /** Absolute paths whose changes are phi's own, such as its logs. */
  phisOwn: () => readonly string[];
  warn: (message: string) => void;
}

/** The state of the work at one moment. */
export interface Inspection extends Changes {
  byproducts: string[];
  /** Stands for the content of `paths`. */
  fingerprint: string;
}

export interface FinishedCheck {
  isFirst: boolean;
  passed: boolean;
  /** Epoch milliseconds. */
  startedAt: number;
  signal?: AbortSignal;
}

/** The work at one moment, in a folder of its own, and its patch. */
export interface Snapshot extends Patch {
  work: Work;
  fingerprint: string;
}

/** Tells a job's work from all else that changes in its tree: the user's edits, a check's output, phi's logs. */
export class Tracker {
  readonly baseline: Baseline;
  readonly untracked: Untracked;
  readonly byproducts: Byproducts;
  /** Set by the first install. */
  packages?: NamedPackages;
  readonly startedAt: number = Date.now();
  readonly root: string;
  /** Changes in large ignored folders that an earlier run of the session made. */
  readonly inherited = new Set<string>();
  /** How many commands the model has run, and calls of other programs' tools. */
  commands = 0;
  /** How many of those installed dependencies. */
  installs = 0;
  /** What a check has passed. It is what the user gets, whatever that check itself went on to write. */
  proven?: Snapshot;
  /** Settles once nothing is being read in the background. */
  idle?: Promise<unknown>;
  readonly #setup: TrackerSetup;
  readonly #foreign?: ForeignChanges;
  readonly #writtenByTools = new Set<string>();
  readonly #digests = new Map<string, { signature: string; digest: string }>();
  readonly #phisOwn: () => Set<string>;
  /** Nothing has changed when the baseline is new. */
  #latest?: Inspection = { paths: [], ignored: [], byproducts: [], fingerprint: Bun.SHA256.hash("", "hex") };
  /** Whether more than file tools have been at work since git last read the tree. */
  #hasRunCommands = false;
  /** How often the user's changes have been taken out of an overlay. */
  #takenOut = 0;
  #snapshot?: Snapshot;
  #scratchFolders = 0;

  constructor(setup: TrackerSetup) {
    const { baseline, copy, safety, place } = setup;
    this.#setup = setup;
    this.baseline = baseline;
    this.byproducts = new Byproducts(baseline.tree);
    this.#phisOwn = once(() => new Set(setup.phisOwn().flatMap((path) => this.inTree(path) ?? [])));
    const overlay = copy?.isOverlay ? copy : undefined;
    const tempDir = (): string => safety.workspace.tempDir();
    this.untracked = new Untracked({ baseline, tempDir, overlay, isPhis: (path) => this.isPhis(path) });
    this.#foreign = overlay && new ForeignChanges(overlay, baseline);
    this.root = place.root;
  }

  /** The path from the tree's root of a file as the model names it, if it is in the tree. */
  inTree(path: string): string | undefined {
    const { place, safety } = this.#setup;
    const real = orUndefined(() => realPath(resolve(safety.workspace.cwd, path), place.namespace?.root));
    return real && real !== place.root && isWithin(real, place.root) ? relative(place.root, real) : undefined;
  }

  isPhis(path: string): boolean {
    return liesIn(path, this.#phisOwn());
  }

  /** Whether a path must stay where it is, since phi is using it or something in it. */
  holdsPhis(path: string): boolean {
    return (
      this.isPhis(path) ||
      this.#phisOwn()
        .values()
        .some((own) => isWithin(own, path))
    );
  }

  /** Whether a patch would lack a change to this file. */
  async isIgnored(path: string): Promise<boolean> {
    const repository = this.baseline.repositoryOf(path);
    if ((await repository.entries())(path)) return false;
    return (await repository.ignoredAmong([path])).length > 0 && !(await repository.forced()).includes(path);
  }

  /** Takes back what checks have written where git would see it. */
  async dropByproducts(): Promise<void> {
    const { tree, backups } = this.baseline;
    tree.updateFrom(backups.folder, (await this.inspect()).byproducts);
    this.forget();
  }

  removalsOf(command: string): Removals {
    return new Removals(command, this.baseline, { root: this.root, cwd: join(this.root, this.inTree(".") ?? "") });
  }

  /** A new empty folder, which goes with the tracker's own. */
  scratch(): Folder {
    return new Folder(join(this.#setup.folder, "scratch", String(++this.#scratchFolders)));
  }

  /** Call before anything that may change files. With no `access`, that could be any. */
  async beforeChange(access: Access | undefined): Promise<void> {
    await this.idle;
    this.#latest = this.proven = undefined;
    this.untracked.lastChanged = undefined;
    if (access?.kind === "write") {
      const path = this.inTree(access.path);
      if (path) this.#writtenByTools.add(path);
      return this.#watch(access.path);
    }
    const command = access?.kind === "command" ? access.command : "";
    // An edit in `node_modules` can be told from one that was taken back only if the file is saved first.
    for (const word of command.match(/[^\s'"<>|;&()=]+/g)?.slice(0, MAX_WATCHED_WORDS) ?? []) {
      if (word.includes("/") || word.includes(".")) this.#watch(word);
    }
    const endangered = this.#setup.copy ? [] : this.removalsOf(command).irreplaceableFiles();
    for (const path of endangered) if (!this.isPhis(path)) this.#watchInTree(path);
    const installs = this.#isInstall(access);
    if (installs) await this.baseline.scan();
    if (this.#setup.isJudged) await (installs ? this.untracked.beginInstall() : this.untracked.begin());
    this.commands++;
    this.#hasRunCommands = true;
  }

  /** What an install puts into ignored folders counts as a part of the start, as another machine would install it too. */
  async afterChange(access: Access | undefined, succeeded: boolean): Promise<void> {
    this.#latest = undefined;
    if (access?.kind !== "command" || !this.#isInstall(access)) return;
    const { ignored } = await this.baseline.scan();
    const installed = await this.untracked.endInstall(succeeded);
    if (installed.size > 0) this.installs++;
    this.baseline.absorb(ignored.filter((path) => installed.has(path)));
    if (isAllowedVerbatim(access.command, this.#setup.allow)) return;
    this.packages ??= new (await import("./packages.ts")).NamedPackages(this.baseline);
    this.packages.note(access.command, installed, this.untracked.added);
  }

  /** Says that files may have changed in a way that no tool call shows. */
  forget(): void {
    this.#latest = undefined;
  }

  async inspect(signal?: AbortSignal): Promise<Inspection> {
    await this.idle;
    return (this.#latest ??= await this.#describe(await this.#scan({ signal })));
  }

  /** If only file tools have been at work, and the caller looks again after the check, this reads their files alone. */
  async inspectBeforeCheck({ signal, looksAgain }: { signal: AbortSignal; looksAgain: boolean }): Promise<Inspection> {
    await this.idle;
    const only = !looksAgain || this.#hasRunCommands || this.#foreign ? undefined : [...this.#writtenByTools];
    return (this.#latest = await this.#describe(await this.#scan({ signal, only })));
  }

  /**
   * Sorts out what a check has changed since `before`. What the first one leaves belongs to the start. `wasStale` says
   * that the check may have met changes which `before` did not have.
   */
  async inspectAfterCheck(before: Inspection, check: FinishedCheck): Promise<Inspection & { wasStale: boolean }> {
    const [{ baseline }, { isFirst, startedAt, signal }, takenOut] = [this, check, this.#takenOut];
    // An overlay knows what was written to it, and what the user does meanwhile can wait if the check has failed.
    const changes = await this.#scan({ signal, only: this.#foreign && (isFirst || !check.passed) ? [] : undefined });
    const known = new Set([...before.paths, ...before.ignored, ...before.byproducts]);
    const isMissed = (path: string): boolean =>
      !isFirst && !known.has(path) && (baseline.tree.file(path)?.ctimeMs ?? Infinity) < startedAt - CLOCK_TICK_MS;
    for (const path of new Set(changes.paths).difference(new Set(before.paths))) {
      // A later check's change to a file that was there, such as a lockfile, goes with the work.
      if (isMissed(path) || (!isFirst && baseline.backups.records.has(path) && !this.byproducts.has(path))) continue;
      this.byproducts.add(path, { isFirstCheck: isFirst });
    }
    const joinsStart = (path: string): boolean => isFirst && this.#setup.isJudged && !known.has(path);
    if (isFirst && this.#setup.isJudged) baseline.absorb(changes.ignored.filter(joinsStart));
    this.#latest = await this.#describe({ ...changes, ignored: changes.ignored.filter((path) => !joinsStart(path)) });
    return { ...this.#latest, wasStale: this.#takenOut > takenOut || changes.ignored.some(isMissed) };
  }

  /** The same for the first check, while the model is being asked. Whatever needs the outcome waits for it. */
  sortOutFirstCheck(before: Inspection, check: Pick<FinishedCheck, "passed" | "startedAt">): void {
    this.idle = this.inspectAfterCheck(before, { ...check, isFirst: true });
    this.idle.catch(() => {});
  }

  /** Of the work as it is now. */
  async snapshot(): Promise<Snapshot> {
    const { paths, fingerprint } = await this.inspect();
    if (this.#snapshot?.fingerprint === fingerprint) return this.#snapshot;
    const [{ baseline, safety }, after] = [this.#setup, this.scratch()];
    for (const path of paths) after.copyFrom(baseline.tree, path);
    const work = { before: baseline.backups.folder, after, paths };
    const patch = await makePatch(work, {
      baseline,
      folder: this.scratch().path,
      filter: (command, content) => filterInSandbox(safety.workspace, command, content),
      mask: (text) => safety.mask(text),
      objection: (path) => this.#objectionTo(path),
    });
    return (this.#snapshot = { ...patch, work, fingerprint });
  }

  #objectionTo(path: string): string | undefined {
    if (this.#setup.hidden.has(path)) return "the checkout has a hidden file of that name";
    const place = { tree: this.baseline.tree, root: this.root, since: this.startedAt };
    return leadsNowhereElse(path, place) ? "it links to a path of this machine" : undefined;
  }

  #isInstall(access: Access | undefined): boolean {
    return this.#setup.isJudged && access?.kind === "command" && isInstall(access.command, this.#setup.allow);
  }

  #watch(named: string): void {
    const path = this.inTree(named);
    if (path && !this.baseline.tree.stat(path)?.isDirectory()) this.#watchInTree(path);
  }

  #watchInTree(path: string): void {
    if (this.untracked.isUntouched(path)) this.baseline.watch(path);
  }

  async #scan(scope: Pick<LookOptions, "signal" | "only">): Promise<Changes> {
    if (!scope.only) this.#hasRunCommands = false;
    const changes = await this.baseline.scan(scope);
    const hadForeign = await this.#foreign?.takeOut(changes, this.scratch());
    if (hadForeign) this.#takenOut++;
    const isMended = this.#restoreGuarded(changes) || hadForeign;
    const { paths, ignored } = isMended ? await this.baseline.scan({ ...scope, only: [] }) : changes;
    const isTheJobs = (path: string): boolean => !this.isPhis(path);
    return { paths: paths.filter(isTheJobs), ignored: ignored.filter(isTheJobs) };
  }

  /** The sandbox does this after each command, but not in a namespace, where only a patch could carry the change out. */
  #restoreGuarded({ paths }: Changes): boolean {
    const { place, safety, warn } = this.#setup;
    if (!place.namespace || safety.mode === "full" || paths.length === 0) return false;
    const { rules } = filesystemPolicy({ ...place, cwd: safety.workspace.cwd });
    const isGuarded = (path: string): boolean => ruleAt(rules, join(place.root, path))?.access === "protected";
    const guarded = paths.filter((path) => isGuarded(path) && !this.#writtenByTools.has(path));
    if (guarded.length === 0) return false;
    this.baseline.tree.updateFrom(this.baseline.backups.folder, guarded);
    warn(restoredNote(listPaths(guarded)));
    return true;
  }

  async #describe(changes: Changes): Promise<Inspection> {
    const { tree } = this.baseline;
    const { paths, byproducts } = this.byproducts.sort(changes.paths);
    const hasher = new Bun.CryptoHasher("sha256");
    for (const path of paths) {
      const [known, signature] = [this.#digests.get(path), tree.signature(path)];
      const digest = known?.signature === signature ? known.digest : await tree.digest(path);
      this.#digests.set(path, { signature, digest });
      hasher.update(`${path}\0${digest}\0`);
    }
    return { paths, byproducts, ignored: changes.ignored, fingerprint: hasher.digest("hex") };
  }
}
