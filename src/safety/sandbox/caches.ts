import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { isWithin, realPath } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import type { Profile } from "./profile.ts";

/** Caches that tools fill again by themselves. What a command put in the real ones would run in later builds. */
const SCRATCH_CACHES = `
  npm_config_cache npm_config_devdir BUN_INSTALL_CACHE_DIR BUN_RUNTIME_TRANSPILER_CACHE_PATH
  PIP_CACHE_DIR UV_CACHE_DIR MPLCONFIGDIR GOCACHE GOLANGCI_LINT_CACHE STATICCHECK_CACHE CCACHE_DIR ZIG_GLOBAL_CACHE_DIR`;

interface Store {
  variable: string;
  /** The file that marks a project which uses it. */
  manifest: string;
  usual: (env: Env) => string;
  parts: string[];
  isNeeded: (command: string, network: boolean) => boolean;
}

/** Builds read the real store of packages until a command with the network may want to add to it. */
const mayDownload: Store["isNeeded"] = (_command, network) => network;

/** What is too costly to fill again, so that the job's copy starts from the real one. */
const STORES: Store[] = [
  {
    variable: "CARGO_HOME",
    manifest: "Cargo.toml",
    usual: (env) => join(userHome(env), ".cargo"),
    parts: ["config.toml", "config", "registry/index", "registry/cache", "git/db"],
    isNeeded: mayDownload,
  },
  {
    variable: "GOMODCACHE",
    manifest: "go.mod",
    usual: (env) => join(env.GOPATH?.split(":")[0] || join(userHome(env), "go"), "pkg/mod"),
    parts: ["cache/download"],
    isNeeded: mayDownload,
  },
  {
    variable: "GOCACHE",
    manifest: "go.mod",
    usual: (env) =>
      process.platform === "darwin"
        ? join(userHome(env), "Library/Caches/go-build")
        : join(env.XDG_CACHE_HOME || join(userHome(env), ".cache"), "go-build"),
    parts: ["."],
    // A large cache takes a second to link, which `ls` should not wait for. A build that this misses starts cold.
    isNeeded: (command) => /\b(?:go|make|task|just|mage|sh|bash|golangci-lint|gotestsum)\b/.test(command),
  },
];
const NEVER_REWRITTEN = /\.(?:crate|zip)$|\/[\da-f]{64}-[ad]$/;

/** A link serves for archives and for Go's cache entries; other files are copied. */
function mirror(from: string, to: string): void {
  if (statSync(from).isDirectory()) {
    mkdirSync(to, { recursive: true });
    for (const name of readdirSync(from)) orUndefined(() => mirror(join(from, name), join(to, name)));
  } else if (NEVER_REWRITTEN.test(from)) {
    symlinkSync(from, to);
  } else {
    copyFileSync(from, to, constants.COPYFILE_FICLONE);
  }
}

function isInProject(folder: string, manifest: string): boolean {
  return existsSync(join(folder, manifest)) || (folder !== "/" && isInProject(dirname(folder), manifest));
}

/** The variables that point toolchains at the job's temporary folder, whatever the command. */
export function scratchEnv({ cwd, env, tempDir, rules }: Profile): Env {
  const target = env.CARGO_TARGET_DIR && realPath(resolve(cwd, env.CARGO_TARGET_DIR));
  const canBuildThere = !target || rules.findLast(({ path }) => isWithin(target, path))?.access === "write";
  const names = [...SCRATCH_CACHES.trim().split(/\s+/), ...(canBuildThere ? [] : ["CARGO_TARGET_DIR"])];
  const caches = names.map((name): [string, string] => [name, join(tempDir, ".cache", name.toLowerCase())]);
  return { ...Object.fromEntries(caches), NPM_CONFIG_CACHE: undefined, TMPDIR: tempDir, TMP: tempDir, TEMP: tempDir };
}

/** Java ignores TMPDIR. Options of the user's own come later, and so win. */
export function javaEnv({ env, tempDir }: Profile): Env {
  return { JAVA_TOOL_OPTIONS: `-Djava.io.tmpdir="${tempDir}" ${env.JAVA_TOOL_OPTIONS ?? ""}`.trimEnd() };
}

/** The variables for the stores that the job has a copy of. It first makes those that the command needs. */
export function storeEnv({ cwd, env, tempDir, network }: Profile, command: string): Env {
  const copies: Record<string, string> = {};
  for (const { variable, manifest, usual, parts, isNeeded } of STORES) {
    const copy = join(tempDir, ".cache", variable.toLowerCase());
    if (isNeeded(command, network) && !existsSync(copy) && isInProject(cwd, manifest)) {
      mkdirSync(copy, { recursive: true });
      for (const part of parts) orUndefined(() => mirror(join(env[variable] || usual(env), part), join(copy, part)));
    }
    if (existsSync(copy)) copies[variable] = copy;
  }
  return copies;
}
