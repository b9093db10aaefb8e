import { linkSync } from "node:fs";
import { orUndefined } from "../util/errors.ts";
import type { Folder } from "./folder.ts";

const MAX_COPIED_BYTES = 16 * 1024 * 1024;
const MAX_TOTAL_BYTES = 256 * 1024 * 1024;

export interface Backup {
  /** The file's, when it was as the backup has it. Empty for a file that was not there. */
  signature: string;
  /** The file was too large to copy. Its content is to be had only while a link to it, or its original, is unchanged. */
  isUncertain?: true;
  isIgnored?: true;
}

/** Files as they were at the start, where git could not give them back. */
export class Backups {
  readonly records: Map<string, Backup>;
  readonly folder: Folder;
  readonly #tree: Folder;
  readonly #original?: Folder;
  #copiedBytes = 0;

  /** `original` is the checkout that the tree is a copy of. */
  constructor(places: { tree: Folder; folder: Folder; original?: Folder }, records: Record<string, Backup> = {}) {
    this.#tree = places.tree;
    this.folder = places.folder;
    this.#original = places.original;
    this.records = new Map(Object.entries(records));
  }

  /** Does nothing for a path that has been saved. */
  save(path: string, more: Partial<Backup> = {}): void {
    if (this.records.has(path)) return;
    const stats = this.#tree.file(path);
    const isLarge = stats && (stats.size > MAX_COPIED_BYTES || this.#copiedBytes > MAX_TOTAL_BYTES);
    // A hard link costs nothing, and survives the file's removal or replacement.
    const isCheap = isLarge && (this.#original || this.#link(path) || more.isIgnored);
    const isCopied = !isCheap && orUndefined(() => (this.folder.copyFrom(this.#tree, path), true));
    if (isCopied) this.#copiedBytes += stats?.size ?? 0;
    this.note(path, { ...more, ...(!isCopied && { isUncertain: true }) });
  }

  /** Records a file as it is now, without its content. */
  note(path: string, more: Partial<Backup>): void {
    this.records.set(path, { signature: this.#tree.signature(path), ...more });
  }

  /** Whether the folder has the file as it was, or rightly lacks it. */
  holds(path: string): boolean {
    const backup = this.records.get(path);
    if (!backup?.isUncertain) return backup !== undefined;
    return this.#isAsItWas(this.folder, path, backup.signature) || this.recover(path, backup.signature);
  }

  /** Whether it is known what the file was at the start. One with no record was not there. */
  knows(path: string): boolean {
    return !this.records.has(path) || this.holds(path);
  }

  /** Takes a file from the original, if it has it with this signature. */
  recover(path: string, signature: string, more: Partial<Backup> = {}): boolean {
    if (!this.#original || !this.#isAsItWas(this.#original, path, signature)) return false;
    this.folder.copyFrom(this.#original, path);
    this.records.set(path, { ...this.records.get(path), ...more, signature, isUncertain: undefined });
    return true;
  }

  async hasChanged(path: string): Promise<boolean> {
    if (this.#tree.signature(path) === this.records.get(path)?.signature) return false;
    if (!this.records.has(path)) return this.#tree.file(path) !== undefined;
    return !this.holds(path) || !(await this.#tree.agreesWith(this.folder, path));
  }

  #isAsItWas(folder: Folder, path: string, signature: string): boolean {
    return folder.signature(path).split("|")[0] === signature.split("|")[0];
  }

  #link(path: string): boolean {
    return orUndefined(() => (linkSync(this.#tree.locate(path), this.folder.prepare(path)), true)) ?? false;
  }
}
