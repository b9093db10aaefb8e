import { join, resolve } from "node:path";
import { isWithin, realPath } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import type { Profile } from "./profile.ts";

/** Caches that tools fill again by themselves. What a command put in the real ones would run in later builds. */
const SCRATCH_CACHES = `
  npm_config_cache npm_config_devdir BUN_INSTALL_CACHE_DIR BUN_RUNTIME_TRANSPILER_CACHE_PATH
  PIP_CACHE_DIR UV_CACHE_DIR MPLCONFIGDIR GOCACHE GOLANGCI_LINT_CACHE STATICCHECK_CACHE CCACHE_DIR ZIG_GLOBAL_CACHE_DIR`;

/** The variables that point toolchains at the job's temporary folder, whatever the command. */
export function scratchEnv({ cwd, env, tempDir, rules }: Profile): Env {
  const target = env.CARGO_TARGET_DIR && realPath(resolve(cwd, env.CARGO_TARGET_DIR));
  const canBuildThere = !target || rules.findLast(({ path }) => isWithin(target, path))?.access === "write";
  const names = [...SCRATCH_CACHES.trim().split(/\s+/), ...(canBuildThere ? [] : ["CARGO_TARGET_DIR"])];
  const caches = names.map((name): [string, string] => [name, join(tempDir, ".cache", name.toLowerCase())]);
  return {
    ...Object.fromEntries(caches),
    ...{ TMPDIR: tempDir, TMP: tempDir, TEMP: tempDir },
    NPM_CONFIG_CACHE: undefined,
    // With its cache empty, npm would ask the registry for news in every job.
    npm_config_update_notifier: "false",
    // After `pip install`, pyenv would rewrite its shims, and fail the command because it cannot.
    ...(env.PATH?.includes("pyenv/shims") && { "BASH_FUNC_pyenv-rehash%%": "() { :; }" }),
  };
}

/** Java ignores TMPDIR. Options of the user's own come later, and so win. */
export function javaEnv({ env, tempDir }: Profile): Env {
  return { JAVA_TOOL_OPTIONS: `-Djava.io.tmpdir="${tempDir}" ${env.JAVA_TOOL_OPTIONS ?? ""}`.trimEnd() };
}
