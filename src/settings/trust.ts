import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileProblem, orUndefined, UsageError } from "../util/errors.ts";
import { phiHome } from "../util/folders.ts";
import { formatBytes } from "../util/text.ts";
import { type Env, isObject } from "../util/types.ts";
import { writeFile } from "../workspace/files.ts";

const FORMAT_VERSION = 1;
const MAX_FILES = 20_000;
const MAX_BYTES = 256 * 1024 * 1024;
/** Text for the model, which needs no trust. */
const SKILLS = ".phi/skills";

/** The SHA-256 of each file, by its path from the project's folder. */
export type Contents = Record<string, string>;

export interface TrustReview {
  contents: Contents;
  /** Whether the project was ever trusted. */
  known: boolean;
  /** The files that are new, changed or gone since then. */
  changed: string[];
}

/** Symlinks are followed, since loading follows them too. */
function contentsOf(dir: string, home: string): Contents {
  const contents: Contents = {};
  let [entries, bytes] = [0, 0];
  const visit = (name: string): void => {
    const path = join(dir, name);
    const stats = name === SKILLS ? undefined : orUndefined(() => statSync(path, { throwIfNoEntry: false }));
    if (++entries > MAX_FILES || (bytes += stats?.size ?? 0) > MAX_BYTES) {
      throw new Error(`it holds over ${MAX_FILES} files or ${formatBytes(MAX_BYTES)}`);
    }
    if (stats?.isDirectory()) for (const entry of readdirSync(path).sort()) visit(`${name}/${entry}`);
    // Files under /proc claim to be empty, and some of them never end.
    else if (stats?.isFile()) contents[name] = Bun.SHA256.hash(stats.size > 0 ? readFileSync(path) : "", "hex");
  };
  try {
    for (const name of [".phi", ".mcp.json"]) if (join(dir, name) !== home) visit(name);
  } catch (error) {
    throw new UsageError(`Cannot check ${join(dir, ".phi")}: ${fileProblem(error)}. Pass --trust or --isolated.`);
  }
  return contents;
}

/** A file for each project, so that runs share no lock. */
function recordPath(dir: string, env: Env): string {
  return join(phiHome(env), "trust", `${Bun.SHA256.hash(dir, "hex")}.json`);
}

/** Compares a project's files with those that the user trusted. A damaged record trusts nothing. */
export function reviewTrust(dir: string, env: Env): TrustReview {
  const record = orUndefined((): unknown => JSON.parse(readFileSync(recordPath(dir, env), "utf8")));
  const trusted =
    isObject(record) && record.version === FORMAT_VERSION && isObject(record.contents) ? record.contents : undefined;
  const contents = contentsOf(dir, phiHome(env));
  const changed = Object.keys({ ...contents, ...trusted }).filter((name) => contents[name] !== trusted?.[name]);
  return { contents, known: trusted !== undefined, changed };
}

export function recordTrust(dir: string, contents: Contents, env: Env): Promise<void> {
  const record = { version: FORMAT_VERSION, dir, contents };
  return writeFile("/", recordPath(dir, env), `${JSON.stringify(record, null, 2)}\n`);
}

/** False if the project was not trusted. */
export function revokeTrust(dir: string, env: Env): boolean {
  const known = existsSync(recordPath(dir, env));
  rmSync(recordPath(dir, env), { force: true });
  return known;
}
