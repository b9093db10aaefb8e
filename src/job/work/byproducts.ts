import type { Folder } from "../../changes/folder.ts";

/** Files that git would see, but that a check wrote. They are no work until the model changes them. */
export class Byproducts {
  readonly #tree: Folder;
  readonly #signatures = new Map<string, string>();
  readonly #ofFirstCheck = new Set<string>();

  constructor(tree: Folder) {
    this.#tree = tree;
  }

  /** Says that a check wrote the file as it now is. */
  add(path: string, { isFirstCheck = false }: { isFirstCheck?: boolean } = {}): void {
    this.#signatures.set(path, this.#tree.signature(path));
    if (isFirstCheck) this.#ofFirstCheck.add(path);
  }

  has(path: string): boolean {
    return this.#signatures.has(path);
  }

  isOfFirstCheck(path: string): boolean {
    return this.#ofFirstCheck.has(path);
  }

  /** Divides changed files into work and byproducts. One that has changed since a check wrote it is work. */
  sort(changed: readonly string[]): { paths: string[]; byproducts: string[] } {
    for (const [path, signature] of this.#signatures) {
      if (this.#tree.signature(path) !== signature) this.#signatures.delete(path);
    }
    const { paths = [], byproducts = [] } = Object.groupBy(changed, (path) =>
      this.has(path) ? "byproducts" : "paths",
    );
    return { paths, byproducts };
  }
}
