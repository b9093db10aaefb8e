import { existsSync, readdirSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { isWithin, namesIn, realPath } from "../../util/paths.ts";
import { IS_COMPILED } from "../../util/self.ts";
import type { Env } from "../../util/types.ts";
import { words } from "../secrets/environment.ts";
import { registryConfigs } from "../secrets/registry-config.ts";

/** Installations, package stores, and the files that choose a version. Logs, histories and logins are left out. */
const IN_HOME = `
  .rustup .cargo .nvm .nvmrc .node-version .fnm .volta .nodenv .npm/_cacache .npm/_npx .npm-global .node-gyp .pnpm-store
  .yarn .bun .deno node_modules .pyenv .python-version .venv .venvs venv .virtualenvs .rye .poetry .pixi .conda/envs .conda/pkgs miniconda
  miniconda3 anaconda3 miniforge3 mambaforge micromamba go/bin go/pkg .gvm .goenv .m2/repository .m2/wrapper
  .m2/toolchains.xml .gradle/caches .gradle/wrapper .gradle/jdks .gradle/native .ivy2/cache .ivy2/local .sbt/boot .sdkman
  .jenv .jdks .konan .asdf .tool-versions .proto .rbenv .rvm .rubies .gem .ruby-version .dotnet .nuget/packages .ghcup
  .cabal/packages .cabal/store .stack .opam .elan .julia .juliaup .mix .hex/packages .pub-cache .swiftly .linuxbrew
  .nix-profile .local/bin .local/lib .local/include .local/pipx .local/state/fnm_multishells .local/state/mise
  .editorconfig .terminfo Android/Sdk Library/Android/sdk Library/Java Library/Python Library/pnpm`;

const IN_DATA = "pnpm uv/python uv/tools mise fnm pipx virtualenvs pypoetry pdm hatch mamba gem coursier NuGet";

const IN_CACHE = `
  go-build pip uv pypoetry pnpm yarn Yarn node node-gyp deno mise pre-commit ms-playwright Cypress puppeteer coursier
  composer zig bazelisk huggingface/hub torch`;

const IN_CONFIG = "git/config git/ignore git/attributes";

/** Variables that name a part of a toolchain, or a list of such parts. */
const NAMED_BY = `
  RUSTUP_HOME CARGO_HOME CARGO_TARGET_DIR NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL DENO_DIR NODE_PATH
  PYENV_ROOT VIRTUAL_ENV UV_PROJECT_ENVIRONMENT UV_PYTHON_INSTALL_DIR UV_CACHE_DIR UV_TOOL_DIR PIP_FIND_LINKS PYTHONPATH
  PYTHONHOME PYTHONUSERBASE CONDA_PREFIX CONDA_ROOT MAMBA_ROOT_PREFIX GOROOT GOMODCACHE GOCACHE JAVA_HOME MAVEN_HOME M2_HOME
  GRADLE_HOME CLASSPATH SDKMAN_DIR ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR RBENV_ROOT GEM_HOME GEM_PATH DOTNET_ROOT ANDROID_HOME
  ANDROID_SDK_ROOT FLUTTER_ROOT PLAYWRIGHT_BROWSERS_PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO
  RUNNER_TOOL_CACHE GITHUB_EVENT_PATH`;

/** Long lists in which no link leads into a home folder. */
const SYSTEM_PROGRAMS = /^(?:\/usr)?\/s?bin\/?$/;
/** Beside a `bin` folder, what marks the two as one installation. */
const INSTALLED_BESIDE = ["lib", "libexec", "pkg"];

/** What the programs in a folder need: the installation that it belongs to, if that is neither a project nor a home. */
function installationOf(folder: string, home: string): string | undefined {
  const parent = dirname(folder);
  const packages = /^.*?\/node_modules(?=\/)/.exec(folder)?.[0];
  if (packages) return packages;
  if (!/^s?bin$/.test(basename(folder)) || isWithin(join(home, ".local"), parent)) return undefined;
  const has = (name: string): boolean => existsSync(join(parent, name));
  return INSTALLED_BESIDE.some(has) && !has(".git") && !has(".env") ? parent : undefined;
}

export function linksIn(folder: string): string[] {
  const entries = orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name));
}

/** The folders on `PATH` and the programs that they link to, each with its installation. */
function programs(env: Env, isTrusted: (path: string) => boolean): string[] {
  const home = realPath(userHome(env));
  const folders = listIn(env.PATH).filter((folder) => !SYSTEM_PROGRAMS.test(folder) && isTrusted(folder));
  const links = folders.flatMap(linksIn).filter(isTrusted);
  const realFolders = new Set([
    ...folders.map((path) => realPath(path)),
    ...links.map((path) => dirname(realPath(path))),
  ]);
  return [...folders, ...links, ...[...realFolders].flatMap((folder) => installationOf(folder, home) ?? [])];
}

function listIn(variable: string = ""): string[] {
  return [...new Set(variable.split(delimiter))].filter((path) => isAbsolute(path));
}

/** Run from its sources, phi's sandbox helper needs them and their dependencies. */
function ownFiles(): string[] {
  if (IS_COMPILED) return [process.execPath];
  const root = join(import.meta.dir, "../../..");
  return [process.execPath, installationOf(`${root}/`, "/") ?? root];
}

/**
 * Where toolchains may be, whether or not they are. `isTrusted` says whether a path is out of the checkout's reach, so
 * that its links can be followed.
 */
export function toolchainPaths(env: Env, isTrusted: (path: string) => boolean): string[] {
  const home = userHome(env);
  const inside = (folder: string, names: string): string[] =>
    existsSync(folder) ? words(names).map((name) => join(folder, name)) : [];
  return [
    ...inside(home, IN_HOME),
    ...inside(env.XDG_DATA_HOME || join(home, ".local/share"), IN_DATA),
    ...inside(env.XDG_CACHE_HOME || join(home, ".cache"), IN_CACHE),
    ...inside(join(home, "Library/Caches"), IN_CACHE),
    ...inside(env.XDG_CONFIG_HOME || join(home, ".config"), IN_CONFIG),
    ...listIn(env.GOPATH).flatMap((folder) => inside(folder, "bin pkg")),
    ...inside(env.GRADLE_USER_HOME ?? "", "caches wrapper jdks native"),
    ...namesIn(join(home, "sdk")).flatMap((name) => (/^go\d/.test(name) ? join(home, "sdk", name) : [])),
    ...words(NAMED_BY).flatMap((name) => listIn(env[name])),
    ...registryConfigs(env).map(({ path }) => path),
    ...programs(env, isTrusted),
    ...ownFiles(),
  ];
}
