import {
  constants,
  copyFileSync,
  lutimesSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../util/errors.ts";
import { namesIn, statOf } from "../util/paths.ts";
import { removeTree } from "../util/remove.ts";

const OWNER_EXECUTES = 0o100;

/** The folders that a relative path lies in, the outermost first. */
export function parentsOf(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

export function liesIn(path: string, folders: ReadonlySet<string>): boolean {
  return folders.has(path) || parentsOf(path).some((parent) => folders.has(parent));
}

/**
 * Changes whenever a file does, and is empty for no file. What precedes the `|` survives a faithful copy. The change
 * time of a hard-linked file is left out, since every new link moves it.
 */
export function signatureOf(stats: Stats | undefined): string {
  if (!stats) return "";
  if (stats.isDirectory()) return "folder";
  return `${stats.size} ${stats.mtimeMs} ${stats.mode}|${stats.ino} ${stats.nlink > 1 ? "" : stats.ctimeMs}`;
}

/** Files by their relative paths. It follows no symlink, so a checkout cannot lead it outside. */
export class Folder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  locate(path: string): string {
    return join(this.path, path);
  }

  stat(path: string): Stats | undefined {
    const stats = statOf(this.locate(path));
    return stats && parentsOf(path).every((parent) => statOf(this.locate(parent))?.isDirectory()) ? stats : undefined;
  }

  /** Of what git can hold: a regular file or a symlink. */
  file(path: string): Stats | undefined {
    const stats = this.stat(path);
    return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
  }

  signature(path: string): string {
    return signatureOf(this.file(path));
  }

  /** A symlink's content is its target. */
  read(path: string): Buffer | undefined {
    const stats = this.file(path);
    return stats && (stats.isFile() ? readFileSync(this.locate(path)) : readlinkSync(this.locate(path), "buffer"));
  }

  /** Stands for a file's kind and content, and is empty for no file. */
  async digest(path: string): Promise<string> {
    const stats = this.file(path);
    if (!stats?.isFile()) return stats ? `link ${readlinkSync(this.locate(path))}` : "";
    return `${stats.mode & OWNER_EXECUTES ? "executable" : "file"} ${await this.sha256(path)}`;
  }

  async sha256(path: string): Promise<string> {
    const hasher = new Bun.CryptoHasher("sha256");
    for await (const chunk of Bun.file(this.locate(path)).stream()) hasher.update(chunk);
    return hasher.digest("hex");
  }

  async agreesWith(other: Folder, path: string): Promise<boolean> {
    if (this.file(path)?.size !== other.file(path)?.size) return false;
    return (await this.digest(path)) === (await other.digest(path));
  }

  /** Clears the way for a new file, and returns where it goes. */
  prepare(path: string): string {
    for (const parent of parentsOf(path).map((each) => this.locate(each))) {
      if (!statOf(parent)?.isDirectory()) rmSync(parent, { force: true });
    }
    const target = this.locate(path);
    mkdirSync(dirname(target), { recursive: true });
    removeTree(target);
    return target;
  }

  write(path: string, content: Uint8Array, mode: number | undefined = this.file(path)?.mode): void {
    writeFileSync(this.prepare(path), content, { mode });
  }

  /** Makes the file what it is in `source`, its time included, or removes it if there is none. */
  copyFrom(source: Folder, path: string): void {
    const stats = source.file(path);
    if (!stats) return this.remove(path);
    const [from, to] = [source.locate(path), this.prepare(path)];
    if (stats.isFile()) copyFileSync(from, to, constants.COPYFILE_FICLONE);
    else symlinkSync(readlinkSync(from, "buffer"), to);
    lutimesSync(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  }

  /** The same as edits, with the present time, so that builds notice. Removals come first: a file may replace a folder. */
  updateFrom(source: Folder, paths: readonly string[]): void {
    const [now, written] = [new Date(), new Set(paths.filter((path) => source.file(path)))];
    for (const path of paths) if (!written.has(path)) this.remove(path);
    for (const path of written) {
      this.copyFrom(source, path);
      lutimesSync(this.locate(path), now, now);
    }
  }

  /** Removes a file and, as git does, the folders that this leaves empty. */
  remove(path: string): void {
    if (!this.file(path)) return;
    rmSync(this.locate(path));
    for (const parent of parentsOf(path).toReversed()) orUndefined(() => rmdirSync(this.locate(parent)));
  }

  /** A path and all beneath it, each folder before its content. `enters` says which folders to look into. */
  *walk(path: string = "", enters: (folder: string) => boolean = () => true): Generator<[path: string, stats: Stats]> {
    const stats = statOf(this.locate(path));
    if (!stats) return;
    if (path) yield [path, stats];
    if (!stats.isDirectory() || (path && !enters(path))) return;
    for (const name of namesIn(this.locate(path))) yield* this.walk(path ? `${path}/${name}` : name, enters);
  }

  files(path: string = "", enters?: (folder: string) => boolean): string[] {
    return Array.from(this.walk(path, enters)).flatMap(([each, stats]) => (stats.isDirectory() ? [] : each));
  }
}
