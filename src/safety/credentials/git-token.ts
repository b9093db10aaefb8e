import { existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  credentialsOf,
  gitConfigOf,
  type GitSetting,
  readGitConfig,
  type Repository,
  submoduleGitDirs,
} from "../../git/repository.ts";
import { writeAtomically } from "../../util/atomic-write.ts";
import { fileProblem, PhiError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { tryLock, waitForLock } from "../../util/lock.ts";
import { namesIn, smallText } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import { withoutLogins } from "../secrets/environment.ts";

const LOCK_WAIT_MS = 30_000;
const MARK = "# phi keeps this line's token in its home, as set-aside/";
const MARKED_LINE = new RegExp(`^.*${MARK}([\\da-f]+)$`, "gm");

/** Those of submodules too, in each of which a checkout action leaves its token. */
export function allGitSettings(repository: Repository | undefined, env: Env): GitSetting[] {
  const { gitDir } = repository ?? {};
  const more = gitDir
    ? [join(gitDir, "config.worktree"), ...submoduleGitDirs(gitDir).map((each) => join(each, "config"))]
    : [];
  return [...gitConfigOf(repository, env).settings, ...more.flatMap(readGitConfig)];
}

/** The config files that hold a token, or did until a job set it aside. */
export function filesWithToken(repository: Repository | undefined, env: Env): string[] {
  const settings = allGitSettings(repository, env);
  const files = new Set([...gitConfigOf(repository, env).included, ...settings.map(({ file }) => file)]);
  return [...files].filter(
    (path) => settings.some((one) => one.file === path && credentialsOf(one).length) || smallText(path)?.includes(MARK),
  );
}

/** A config file's text without its tokens. A URL keeps its address. `note` may add a comment to a line that changed. */
export function redactGitConfig(file: string, note: (line: string) => string = () => ""): string {
  const tokens = readGitConfig(file).flatMap(credentialsOf);
  const holdsToken = (line: string): boolean => tokens.some((token) => token !== "" && line.includes(token));
  const redact = (line: string): string => {
    const rest = withoutLogins(line);
    if (rest === line && !holdsToken(line)) return line;
    return (holdsToken(rest) ? (/^\s*\[[^\]]*\]/.exec(rest)?.[0] ?? "") : rest) + note(line);
  };
  return (smallText(file) ?? "").replace(/^.+$/gm, redact);
}

/**
 * Landlock cannot close one file of a writable folder, and git needs its config. So there the token leaves the file while
 * commands run, and waits in phi's home. Jobs in one repository share that: the last to finish puts it back, as does the
 * next job if phi was killed.
 */
export class TokenCustody {
  readonly #file: string;
  readonly #store: string;
  /** Has a lock for each job that is running a command. */
  readonly #holders: string;
  #holding?: Disposable;

  /** `identity` is the same for all who see the same file. */
  constructor(file: string, identity: string, env: Env) {
    this.#file = file;
    this.#store = join(phiHome(env), "set-aside");
    this.#holders = join(this.#store, `${Bun.SHA256.hash(identity, "hex")}.jobs`);
  }

  /** Keeps a token that is out of the file from coming back, and with `remove` takes it out. */
  async hold(remove: boolean): Promise<void> {
    await this.#exclusively(() => {
      this.#holding ??= tryLock(join(this.#holders, `job-${crypto.randomUUID()}`));
      if (remove) this.#rewrite(redactGitConfig(this.#file, (line) => ` ${MARK}${this.#keep(line)}`));
    });
  }

  async release(): Promise<void> {
    if (!this.#holding) return;
    await this.#exclusively(() => {
      this.#holding?.[Symbol.dispose]();
      this.#holding = undefined;
      if (namesIn(this.#holders).some((name) => name.startsWith("job-") && this.#isHeld(name))) return;
      const text = smallText(this.#file) ?? "";
      const original = text.replace(MARKED_LINE, (line, id: string) => smallText(join(this.#store, id)) ?? line);
      this.#rewrite(original);
      for (const [, id = ""] of text.matchAll(MARKED_LINE)) rmSync(join(this.#store, id), { force: true });
    });
  }

  #isHeld(name: string): boolean {
    using free = tryLock(join(this.#holders, name));
    return !free;
  }

  /** The name cannot be guessed, so no other repository can ask for the line. */
  #keep(line: string): string {
    const id = crypto.randomUUID().replaceAll("-", "");
    writeAtomically(join(this.#store, id), line, { mode: 0o600 });
    return id;
  }

  #rewrite(text: string): void {
    if (!existsSync(this.#file) || readFileSync(this.#file, "utf8") === text) return;
    // In place, as Landlock's right to read a file would not pass to a new one of its name.
    writeFileSync(this.#file, text, { flag: "r+" });
    truncateSync(this.#file, Buffer.byteLength(text));
  }

  async #exclusively(work: () => void): Promise<void> {
    try {
      using lock = await waitForLock(join(this.#holders, "turn"), LOCK_WAIT_MS, 0o700);
      if (!lock) throw new Error("another job is holding it");
      work();
    } catch (error) {
      throw new PhiError(
        "no_sandbox",
        `Cannot keep the token in ${this.#file} from commands: ${fileProblem(error)}. Remove the token, or install bubblewrap.`,
        { cause: error },
      );
    }
  }
}
