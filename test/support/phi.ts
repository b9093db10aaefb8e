import { join } from "node:path";
import { scratch } from "./scratch.ts";

/** `bun run test` builds it first. */
export const PHI = process.env.PHI_BINARY ?? join(import.meta.dir, "../../dist/phi");

/** Backstops, so that no cloud credential chain looks beyond the test's own files. */
export const NO_CLOUD = {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_EC2_METADATA_SERVICE_ENDPOINT: "http://127.0.0.1:1",
  METADATA_SERVER_DETECTION: "none",
  GCE_METADATA_HOST: "127.0.0.1:1",
};

export const jsonLines = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function finished(child: Bun.Subprocess<Bun.Spawn.Writable, "pipe", "pipe">) {
  const [stdout, stderr, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return {
    exitCode,
    stdout,
    stderr,
    /** With `--json`: every line, the last of which is `result`. */
    get events() {
      return jsonLines(stdout);
    },
    get result() {
      return jsonLines(stdout).at(-1);
    },
  };
}

/**
 * A user's machine: a scratch project that holds `files`, an empty `home`, and an environment with nothing but PATH,
 * HOME and `env`. Declare it with `using`, which kills what it started and removes both folders.
 */
export function project(files = {}, env = {}) {
  const { [Symbol.dispose]: removeFolder, ...folder } = scratch(files);
  const home = scratch();
  const baseEnv = { PATH: process.env.PATH, HOME: home.dir, ...NO_CLOUD, ...env };
  const children: Bun.Subprocess[] = [];

  function spawn(argv: string[], { env: more = {}, stdin = "ignore" as unknown, ...options }) {
    const child = Bun.spawn(argv, {
      cwd: folder.dir,
      env: { ...baseEnv, ...more },
      stdin:
        typeof stdin === "string" && !["ignore", "pipe"].includes(stdin)
          ? new Blob([stdin])
          : (stdin as Bun.Spawn.Writable),
      stdout: "pipe",
      stderr: "pipe",
      ...options,
    });
    children.push(child);
    return child;
  }

  /** Starts phi. `options` are `Bun.spawn`'s; `stdin` may be text, and `env` is added. */
  function start(args: string[], options = {}) {
    const child = spawn([PHI, ...args], options);
    return { child, finished: () => finished(child) };
  }

  return {
    ...folder,
    home,
    env: baseEnv,
    start,
    /** Runs phi to its end. */
    phi: (args: string[], options = {}) => start(args, options).finished(),
    /** Runs a bash script, in which `phi` is the binary and a pipeline fails if any part does. */
    shell: (script: string, options = {}) =>
      finished(spawn(["bash", "-o", "pipefail", "-c", `phi() { "$0" "$@"; }; ${script}`, PHI], options)),
    /** Makes the project a git repository with all its files in one commit. */
    commit() {
      const script =
        "git init -qb main && git config user.name Test && git config user.email test@example.com && git add -A && git commit -q --allow-empty -m start";
      const { exitCode, stderr } = Bun.spawnSync(["sh", "-c", script], { cwd: folder.dir, env: baseEnv });
      if (exitCode !== 0) throw new Error(stderr.toString());
    },
    [Symbol.dispose]() {
      for (const child of children) child.kill("SIGKILL");
      removeFolder();
      home[Symbol.dispose]();
    },
  };
}
