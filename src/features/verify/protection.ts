import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Workspace } from "../../core/workspace.ts";
import { UsageError } from "../../util/errors.ts";
import { decodeText } from "../../util/text.ts";

/** Merely running tests changes these. */
const SKIPPED_FOLDERS = new Set([".git", "node_modules", "__pycache__", ".pytest_cache"]);

/** As in `.gitignore`: a pattern with no slash matches at any depth, and a folder stands for all that is in it. */
function matcher(pattern: string, base: string): (path: string) => boolean {
  const trimmed = pattern.replace(/\/+$/, "");
  const anchored =
    trimmed.includes("/") || trimmed === "." ? relative(base, resolve(base, trimmed)) || "**" : `**/${trimmed}`;
  const globs = [new Bun.Glob(anchored), new Bun.Glob(`${anchored}/**`)];
  return (path) => path === anchored || globs.some((glob) => glob.match(path));
}

function* walk(root: string, folder: string = ""): Generator<{ path: string; isLink: boolean }> {
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) yield { path, isLink: entry.isSymbolicLink() };
    else if (!SKIPPED_FOLDERS.has(entry.name)) yield* walk(root, path);
  }
}

/** Files that a run may not change, delete or add to. It compares content, and trusts nothing that the run can write. */
export class Protection {
  readonly #workspace: Workspace;
  readonly #matchers: ((path: string) => boolean)[];
  readonly #protected = new Map<string, string>();
  readonly #ignoreFiles = new Map<string, string>();
  readonly #atStart = new Set<string>();

  /** `base` is the directory that absolute patterns start with. */
  static async start(patterns: readonly string[], workspace: Workspace, base: string): Promise<Protection> {
    const protection = new Protection(
      workspace,
      patterns.map((pattern) => matcher(pattern, base)),
    );
    await protection.#record(patterns);
    return protection;
  }

  private constructor(workspace: Workspace, matchers: ((path: string) => boolean)[]) {
    this.#workspace = workspace;
    this.#matchers = matchers;
  }

  covers(path: string): boolean {
    const { cwd } = this.#workspace;
    const inside = relative(cwd, resolve(cwd, path));
    return !inside.startsWith("../") && this.#matchers.some((matches) => matches(inside));
  }

  /** The protected paths that are not as they were. */
  async violations(): Promise<string[]> {
    const found: string[] = [];
    for (const [path, before] of this.#protected) if ((await this.#fingerprint(path)) !== before) found.push(path);
    const { all, unignored } = await this.#list();
    for (const path of all) {
      if (this.#atStart.has(path) || !this.covers(path)) continue;
      // A new file, such as a `conftest.py`, can change what tests do. Build output is let off, but not by a new rule.
      if (unignored.has(path) || (await this.#ignoreRulesChanged(path))) found.push(path);
    }
    return found.sort();
  }

  async #record(patterns: readonly string[]): Promise<void> {
    const { all, unignored } = await this.#list();
    for (const [index, matches] of this.#matchers.entries()) {
      const matching = all.filter(matches);
      if (matching.length === 0) {
        throw new UsageError(`--protect ${patterns[index]} matches no file in the working directory.`);
      }
      const sources = matching.filter((path) => unignored.has(path));
      for (const path of matching) this.#atStart.add(path);
      for (const path of sources.length > 0 ? sources : matching) {
        this.#protected.set(path, await this.#fingerprint(path));
      }
    }
    for (const path of all) {
      if (basename(path) === ".gitignore") this.#ignoreFiles.set(path, await this.#fingerprint(path));
    }
  }

  async #list(): Promise<{ all: string[]; unignored: Set<string> }> {
    const chunks: Uint8Array[] = [];
    const onlyGitignore = ["--no-require-git", "--no-ignore-dot", "--no-ignore-exclude", "--no-ignore-global"];
    const args = [
      "--files",
      "--hidden",
      "--null",
      ...onlyGitignore,
      ...[...SKIPPED_FOLDERS].map((name) => `--glob=!${name}`),
    ];
    await this.#workspace.search({ path: ".", args, onOutput: (chunk) => void chunks.push(chunk.slice()) });
    const { cwd } = this.#workspace;
    const listed = decodeText(Buffer.concat(chunks)).split("\0");
    const entries = [...walk(cwd)];
    const links = entries.flatMap(({ path, isLink }) => (isLink ? path : []));
    return {
      all: entries.map(({ path }) => path),
      unignored: new Set([...listed.map((path) => relative(cwd, resolve(cwd, path))), ...links]),
    };
  }

  async #ignoreRulesChanged(path: string): Promise<boolean> {
    const folder = dirname(path);
    const rules = join(folder, ".gitignore");
    if ((await this.#fingerprint(rules)) !== (this.#ignoreFiles.get(rules) ?? "")) return true;
    return folder !== "." && this.#ignoreRulesChanged(folder);
  }

  /** Empty for a file that is not there. */
  async #fingerprint(path: string): Promise<string> {
    const file = join(this.#workspace.cwd, path);
    try {
      const stats = lstatSync(file);
      if (!stats.isFile()) return stats.isSymbolicLink() ? `link ${readlinkSync(file)}` : "special";
      const hasher = new Bun.CryptoHasher("sha256");
      for await (const chunk of Bun.file(file).stream()) hasher.update(chunk);
      return `${stats.mode & 0o100} ${hasher.digest("hex")}`;
    } catch {
      return "";
    }
  }
}
