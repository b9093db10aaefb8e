import { filterEnv } from "../safety/secrets/environment.ts";
import { PhiError } from "../util/errors.ts";
import { findProgram } from "../util/paths.ts";
import { decodeText, oneLine } from "../util/text.ts";
import type { Env } from "../util/types.ts";
import type { MountNamespace } from "../workspace/namespace.ts";

export interface GitOptions {
  cwd: string;
  /** Secrets are left out of it here. */
  env: Env;
  /** No git is taken from these, as none is from `cwd`. */
  addDirs?: readonly string[];
  input?: string | Uint8Array;
  signal?: AbortSignal;
  /** Where git runs, if the working tree is a private copy at its original's path. */
  namespace?: MountNamespace;
  /** The repository is one that phi made and no command can write to, so its config needs no look. */
  isOwn?: boolean;
}

export interface GitResult {
  exitCode: number;
  stdout: Uint8Array;
  stderr: string;
}

/** Settings with fixed names that make git run a program, or enter a submodule, which has a config of its own. */
const INERT_SETTINGS: Record<string, string> = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "",
  "core.alternateRefsCommand": "true",
  "core.askPass": "",
  "credential.helper": "",
  "commit.gpgSign": "false",
  "tag.gpgSign": "false",
  "log.showSignature": "false",
  "merge.verifySignatures": "false",
  "gpg.program": "false",
  "gpg.ssh.program": "false",
  "gpg.x509.program": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "submodule.recurse": "false",
  "diff.submodule": "short",
  "status.submoduleSummary": "false",
  "safe.bareRepository": "explicit",
};

/** Settings whose names the checkout chooses, and the value that turns each off. */
const DRIVERS: [RegExp, string][] = [
  [/^filter\..*\.(?:clean|smudge|process)$/s, ""],
  [/^filter\..*\.required$/s, "false"],
  [/^merge\..*\.driver$/s, "false"],
  [/^hook\..*\.command$/s, "true"],
];

const MARKER = "phi.inert";

const NO_DIFF_PROGRAMS = ["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"];
/** What no setting can turn off for certain. */
const INERT_FLAGS: Record<string, string[]> = {
  diff: NO_DIFF_PROGRAMS,
  "diff-index": NO_DIFF_PROGRAMS,
  "diff-files": NO_DIFF_PROGRAMS,
  "diff-tree": NO_DIFF_PROGRAMS,
  log: NO_DIFF_PROGRAMS,
  show: NO_DIFF_PROGRAMS,
  status: ["--ignore-submodules=dirty"],
};

/** Commands that never pass a file through a driver or run a hook, and so need no look at the config. */
const PLUMBING = new Set(["rev-parse", "ls-tree", "config", "check-ignore", "merge-base", "for-each-ref", "version"]);

export function findGit(options: GitOptions): string {
  const git = findProgram("git", options);
  if (!git) throw new PhiError("git", "git was not found. Install it, or put it on PATH.");
  return git;
}

async function spawnGit(args: readonly string[], options: GitOptions): Promise<GitResult> {
  const { cwd, env, input, signal, namespace } = options;
  const stdin = input === undefined ? "ignore" : new Blob([input]);
  // Ctrl+C signals phi's whole process group, and git may be saving the job's work just then.
  const child = Bun.spawn([...(namespace?.launcher(cwd) ?? []), findGit(options), "--no-pager", ...args], {
    cwd: namespace ? "/" : cwd,
    env,
    signal,
    stdin,
    stderr: "pipe",
    detached: true,
  });
  const [stdout, stderr, exitCode] = await Promise.all([child.stdout.bytes(), child.stderr.text(), child.exited]);
  signal?.throwIfAborted();
  return { exitCode, stdout, stderr };
}

/** Through the environment, since `-c` cannot spell a driver whose name holds `=`. */
export function settingsEnv(env: Env, settings: readonly [string, string][]): Env {
  const added: Record<string, string> = {};
  let count = Number(env.GIT_CONFIG_COUNT ?? 0);
  for (const [key, value] of settings) {
    added[`GIT_CONFIG_KEY_${count}`] = key;
    added[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...added, GIT_CONFIG_COUNT: String(count) };
}

/** The checkout's own drivers. The user's, such as Git LFS, stay in force. */
async function driverSettings(options: GitOptions): Promise<[string, string][]> {
  const env = { ...options.env, ...settingsEnv(options.env, [[MARKER, "true"]]) };
  const listed = await spawnGit(["config", "--list", "--show-scope", "--name-only", "-z"], { ...options, env });
  if (listed.exitCode !== 0) throw new PhiError("git", `Cannot read git's config: ${listed.stderr.trim()}`);
  const text = decodeText(listed.stdout);
  // An older git would silently ignore every setting made here.
  if (!text.includes(`command\0${MARKER}\0`)) throw new PhiError("git", "phi needs git 2.31 or later.");
  return [...text.matchAll(/([^\0]*)\0([^\0]*)\0/g)].flatMap(([, scope = "", key = ""]): [string, string][] => {
    const inert = DRIVERS.find(([pattern]) => pattern.test(key))?.[1];
    if (inert === undefined || /^(?:system|global|command)$/.test(scope)) return [];
    if (key.includes("\ufffd")) throw new PhiError("git", `Remove ${key} from git's config: its name is not UTF-8.`);
    return [[key, inert]];
  });
}

/**
 * Runs a local git command outside the sandbox, such that the checkout's hooks and config run nothing. `args` starts
 * with the subcommand, after any `-c NAME=VALUE`. It reaches no remote. It needs git 2.31 or later.
 */
export async function runGit(args: readonly string[], options: GitOptions): Promise<GitResult> {
  const at = args.findIndex((arg, index) => !arg.startsWith("-") && args[index - 1] !== "-c");
  const subcommand = args[at] ?? "";
  const env = {
    ...filterEnv(options.env).env,
    GIT_ALLOW_PROTOCOL: "",
    GIT_EDITOR: "true",
    GIT_SEQUENCE_EDITOR: "true",
    GIT_TERMINAL_PROMPT: "0",
  };
  const drivers =
    options.isOwn || PLUMBING.has(subcommand) ? [] : await driverSettings({ ...options, env, input: undefined });
  const inert = { ...env, ...settingsEnv(env, [...Object.entries(INERT_SETTINGS), ...drivers]) };
  return spawnGit(args.toSpliced(at + 1, 0, ...(INERT_FLAGS[subcommand] ?? [])), { ...options, env: inert });
}

/** The same for a command that must succeed. Returns its output, or throws git's own reason. */
export async function gitOutput(args: readonly string[], options: GitOptions): Promise<Uint8Array> {
  const { exitCode, stdout, stderr } = await runGit(args, options);
  if (exitCode !== 0) throw new PhiError("git", `git: ${oneLine(stderr, 300) || `exit ${exitCode}`}`);
  return stdout;
}

/** The output of a command that was given `-z`. */
export function recordsOf(output: Uint8Array): string[] {
  return decodeText(output).split("\0").slice(0, -1);
}

/** The input of a command that is given `-z`. */
export function asRecords(records: Iterable<string>): string {
  return Array.from(records, (record) => `${record}\0`).join("");
}
