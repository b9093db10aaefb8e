import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { asRecords, recordsOf } from "../git/run.ts";
import { decodeText } from "../util/text.ts";
import type { Baseline } from "./baseline.ts";
import { Folder } from "./folder.ts";
import { LFS, lfsPointer } from "./lfs.ts";
import type { IndexEntry } from "./private-index.ts";
import type { Work } from "./work.ts";

export interface Patch {
  /** A check need not wait for these. */
  bytes: Promise<Uint8Array>;
  /** The changed files that it leaves out, each with the reason. */
  withheld: Map<string, string>;
  /** Holds the files that come out of it with other bytes than they went in with, as for their line endings. */
  converted: Folder;
}

export interface PatchSetup {
  baseline: Baseline;
  /** An empty folder for its own use. */
  folder: string;
  mask: (text: string) => string;
  /** Gives the reason if a path must stay out. */
  objection: (path: string) => string | undefined;
  /** Pipes content through a command of the checkout's, in the sandbox. Gives nothing if that fails. */
  filter: (command: string, content: Uint8Array) => Promise<Uint8Array | undefined>;
}

/** The difference between two sides as git stores them, for `git apply` in a checkout that is like the first side. */
export function makePatch(work: Work, setup: PatchSetup): Promise<Patch> {
  return new PatchMaker(work, setup).make();
}

/** What git stores for the files that pass through a filter, by path. */
type StoredForms = Map<string, Uint8Array>;

class PatchMaker {
  readonly #work: Work;
  readonly #setup: PatchSetup;
  readonly #withheld = new Map<string, string>();
  readonly #converted: Folder;
  /** The tracked files among the paths. */
  readonly #entries = new Map<string, IndexEntry>();
  /** The filter of each path that has one. */
  readonly #drivers = new Map<string, string>();

  constructor(work: Work, setup: PatchSetup) {
    this.#work = work;
    this.#setup = setup;
    this.#converted = new Folder(join(setup.folder, "converted"));
  }

  async make(): Promise<Patch> {
    const [{ baseline }, { after }] = [this.#setup, this.#work];
    const outcome = { withheld: this.#withheld, converted: this.#converted };
    if (this.#work.paths.length === 0) return { ...outcome, bytes: Promise.resolve(new Uint8Array()) };
    mkdirSync(this.#setup.folder, { recursive: true });
    const converts = await this.#seedIndex();
    if (converts) await this.#findDrivers();
    const [storedBefore, storedAfter] = [new Map<string, Uint8Array>(), new Map<string, Uint8Array>()];
    for (const path of this.#work.paths) {
      const problem = baseline.backups.knows(path) ? this.#setup.objection(path) : "it was too large to save";
      const reason = problem || (await this.#secretIn(path)) || (await this.#filter(path, storedBefore, storedAfter));
      if (reason) this.#withheld.set(path, reason);
    }
    const paths = this.#work.paths.filter((path) => !this.#withheld.has(path));
    const bytes = this.#diff(paths, storedBefore, storedAfter);
    bytes.catch(() => {});
    if (converts) {
      await bytes;
      await this.#checkOut(paths.filter((path) => after.file(path)?.isFile() && !storedAfter.has(path)));
    }
    return { ...outcome, bytes };
  }

  async #diff(paths: readonly string[], storedBefore: StoredForms, storedAfter: StoredForms): Promise<Uint8Array> {
    const { before, after } = this.#work;
    await this.#stage(before, paths, storedBefore);
    const start = decodeText(await this.#git(before, ["write-tree", "--missing-ok"])).trim();
    await this.#stage(after, paths, storedAfter);
    return this.#git(after, ["diff-index", "--cached", "--patch", "--binary", "--find-renames", start]);
  }

  #git(side: Folder, args: readonly string[], input?: string | Uint8Array): Promise<Uint8Array> {
    const { baseline, folder } = this.#setup;
    const objects = baseline.repositories.map(({ index }) => JSON.stringify(join(index.gitDir, "objects")));
    const env = { GIT_INDEX_FILE: join(folder, "index"), GIT_ALTERNATE_OBJECT_DIRECTORIES: objects.join(":") };
    return baseline.repositories[0]!.index.inFolder(side.path, args, { env, input });
  }

  /**
   * How git stores a file depends on the attributes, and on what the index has for it already. Returns whether it may
   * store any otherwise than as it is.
   */
  async #seedIndex(): Promise<boolean> {
    const [{ baseline }, { paths, before }] = [this.#setup, this.#work];
    const attributes = (await Promise.all(baseline.repositories.map((each) => each.attributeFiles()))).flat();
    for (const path of [...paths, ...attributes]) {
      const entry = (await baseline.repositoryOf(path).entries())(path);
      if (entry) this.#entries.set(path, entry);
    }
    const converts = baseline.repositories.some(({ record }) => record.converts) || paths.some(isAttributes);
    if (converts || baseline.config["core.filemode"] === "false") await this.#setEntries(before, this.#entries);
    return converts;
  }

  async #setEntries(side: Folder, entries: Iterable<[string, IndexEntry]>): Promise<void> {
    const input = asRecords(Array.from(entries, ([path, { mode, oid }]) => `${mode} ${oid}\t${path}`));
    if (input) await this.#git(side, ["update-index", "-z", "--index-info"], input);
  }

  /** A file that had a filter keeps it, so that a change to the attributes cannot put an encrypted file's text in a patch. */
  async #findDrivers(): Promise<void> {
    const [{ config }, { paths, before, after }] = [this.#setup.baseline, this.#work];
    for (const side of [after, before]) {
      const fields = recordsOf(await this.#git(side, ["check-attr", "-z", "--stdin", "filter"], asRecords(paths)));
      for (const [index, path] of paths.entries()) {
        const driver = fields[3 * index + 2];
        if (config[`filter.${driver}.clean`] || config[`filter.${driver}.process`]) this.#drivers.set(path, driver!);
      }
    }
  }

  async #secretIn(path: string): Promise<string | undefined> {
    const [{ mask, baseline }, { before, after }] = [this.#setup, this.#work];
    const driver = this.#drivers.get(path);
    if (driver && driver !== LFS) return undefined;
    const secretsIn = (side: Folder): number => {
      const text = side.read(path)?.toString() ?? "";
      return mask(text).split("[masked:").length - text.split("[masked:").length;
    };
    // What is committed already is no news to whoever gets the patch.
    const [was, is] = [secretsIn(before), secretsIn(after)];
    if (this.#entries.has(path) ? is > was : is + was > 0) return "it holds a secret";
    const content = after.read(path);
    const isCopyOf = (other: string): boolean =>
      other !== path && before.file(other)?.size === content?.length && before.read(other)?.equals(content!) === true;
    const encrypted = content?.length ? baseline.filtered.find(isCopyOf) : undefined;
    return encrypted && `it is a copy of ${encrypted}, which git stores through a filter`;
  }

  /** Works out what git stores for a path with a filter. Returns the reason if it cannot. */
  async #filter(path: string, ...stored: [StoredForms, StoredForms]): Promise<string | undefined> {
    const [{ filter, baseline }, { before, after }] = [this.#setup, this.#work];
    const driver = this.#drivers.get(path);
    if (driver === LFS && before.file(path)?.isFile()) stored[0].set(path, await lfsPointer(before, path));
    // Git LFS lets content through that is no pointer, and a new pointer would lead to nothing elsewhere.
    if (driver === LFS && after.file(path)?.isFile()) stored[1].set(path, after.read(path)!);
    if (!driver || driver === LFS) return undefined;

    const run = async (step: "clean" | "smudge", content: Uint8Array): Promise<Uint8Array | undefined> => {
      const command = baseline.config[`filter.${driver}.${step}`];
      return command ? filter(command.replaceAll("%f", Bun.$.escape(path)), content) : undefined;
    };
    for (const [index, side] of [before, after].entries()) {
      if (!side.file(path)?.isFile()) continue;
      const content = await run("clean", side.read(path)!);
      if (!content) return `its filter, ${driver}, failed`;
      stored[index]!.set(path, content);
    }
    const cleaned = stored[1].get(path);
    const received = cleaned && ((await run("smudge", cleaned)) ?? cleaned);
    if (received && !after.read(path)?.equals(received)) this.#converted.write(path, received, after.file(path)?.mode);
  }

  async #stage(side: Folder, paths: readonly string[], stored: StoredForms): Promise<void> {
    const { present = [], absent = [] } = Object.groupBy(paths, (path) => (side.file(path) ? "present" : "absent"));
    const plain = present.filter((path) => !stored.has(path));
    if (absent.length > 0) {
      await this.#git(side, ["update-index", "--force-remove", "-z", "--stdin"], asRecords(absent));
    }
    if (plain.length > 0) {
      await this.#git(side, ["update-index", "--add", "--replace", "-z", "--stdin"], asRecords(plain));
    }
    const entries = new Map<string, IndexEntry>();
    for (const path of present.filter((each) => stored.has(each))) {
      const oid = await this.#git(side, ["hash-object", "-w", "--no-filters", "--stdin"], stored.get(path));
      entries.set(path, { mode: side.file(path)!.mode & 0o100 ? "100755" : "100644", oid: decodeText(oid).trim() });
    }
    await this.#setEntries(side, entries);
  }

  async #checkOut(paths: readonly string[]): Promise<void> {
    const folder = this.#converted;
    await this.#git(folder, ["checkout-index", "--force", "-z", "--stdin"], asRecords(paths));
    for (const path of paths) if (await folder.agreesWith(this.#work.after, path)) folder.remove(path);
  }
}

function isAttributes(path: string): boolean {
  return basename(path) === ".gitattributes";
}
