import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod";
import { orUndefined, UsageError } from "../../../util/errors.ts";
import { readUserText } from "../../../util/files.ts";
import { removeTree } from "../../../util/remove.ts";
import { didYouMean } from "../../../util/validation.ts";
import { backupName, originalName, RECORD_FILE } from "../discovery.ts";
import { byName, type Manifest, readManifests } from "../manifest.ts";

const STAGING_PREFIX = ".staging-";
/** Longer than any command may take, so that another's work in progress is never taken for litter. */
const STALE_MS = 10 * 60_000;
/** Where extensions keep their own data. */
const CARRIED_OVER = ["config.json", "state"];

const recordSchema = z.object({
  spec: z.object({ owner: z.string().min(1), repo: z.string().min(1), ref: z.string().optional() }),
  source: z.enum(["release", "git"]),
  release_tag: z.string().optional(),
  installed_at: z.string().optional(),
  /** Absent for github.com. */
  server: z.string().optional(),
});

export type InstallRecord = z.output<typeof recordSchema>;

export interface Installed extends Manifest {
  /** Absent for a folder that the user put there. */
  record?: InstallRecord;
}

export interface Managed extends Manifest {
  record: InstallRecord;
}

function readRecord(dir: string): InstallRecord | undefined {
  return orUndefined(() => recordSchema.parse(JSON.parse(readUserText(join(dir, RECORD_FILE)))));
}

export function writeRecord(dir: string, record: InstallRecord): void {
  const draft = join(dir, `${RECORD_FILE}.new`);
  // A repository could ship a symlink under this name.
  removeTree(draft);
  writeFileSync(draft, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 });
  renameSync(draft, join(dir, RECORD_FILE));
}

/** The user's extensions folder. Each change is made aside and moved in, so it can be killed at any moment. */
export class PluginStore {
  readonly root: string;
  readonly #warn: (message: string) => void;

  constructor(root: string, warn: (message: string) => void) {
    this.root = root;
    this.#warn = warn;
  }

  async list(): Promise<Installed[]> {
    const manifests = await readManifests(this.root, ({ message }) => this.#warn(message));
    return manifests.sort(byName).map((manifest) => ({ ...manifest, record: readRecord(manifest.dir) }));
  }

  async allManaged(): Promise<Managed[]> {
    return (await this.list()).flatMap(({ record, ...manifest }) => (record ? { ...manifest, record } : []));
  }

  /** By the manifest's name, else by the folder's or `owner/repo`. */
  async managed(name: string): Promise<Managed> {
    const all = await this.list();
    const found =
      all.find((plugin) => plugin.name === name) ??
      all.find(
        ({ dir, record }) => basename(dir) === name || (record && `${record.spec.owner}/${record.spec.repo}` === name),
      );
    const names = all.map((plugin) => plugin.name);
    if (!found) throw new UsageError(`No extension "${name}" is installed.${didYouMean(name, names)}`);
    if (!found.record) throw new UsageError(`phi did not install ${found.dir}, so change or delete it by hand.`);
    return { ...found, record: found.record };
  }

  /** Finishes or undoes what a killed command left half done. */
  recover(): void {
    for (const name of existsSync(this.root) ? readdirSync(this.root) : []) {
      const path = join(this.root, name);
      const original = originalName(path);
      if (original && !existsSync(join(this.root, original))) renameSync(path, join(this.root, original));
      else if (original) removeTree(path);
      else if (name.startsWith(STAGING_PREFIX) && Date.now() - statSync(path).mtimeMs > STALE_MS) removeTree(path);
    }
  }

  /** A hidden folder on the same file system. */
  staging(): Disposable & { dir: string } {
    mkdirSync(this.root, { recursive: true });
    const dir = mkdtempSync(join(this.root, STAGING_PREFIX));
    return { dir, [Symbol.dispose]: () => removeTree(dir) };
  }

  /** The path for a new extension's folder, which must be free. */
  vacancy(folder: string): string {
    const dir = join(this.root, folder);
    if (existsSync(dir)) throw new UsageError(`${dir} exists already. Update it, or remove it first.`);
    return dir;
  }

  swap(dir: string, tree: string): void {
    for (const name of CARRIED_OVER) {
      const [from, to] = [join(dir, name), join(tree, name)];
      if (existsSync(from) && !existsSync(to)) cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    }
    const backup = join(this.root, backupName(basename(dir)));
    renameSync(dir, backup);
    try {
      renameSync(tree, dir);
    } catch (error) {
      renameSync(backup, dir);
      throw error;
    }
    this.remove(backup);
  }

  remove(dir: string): void {
    using trash = this.staging();
    renameSync(dir, join(trash.dir, "removed"));
  }
}
