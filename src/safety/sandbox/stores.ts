import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { isWithin, namesIn, smallText } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import type { Profile } from "./profile.ts";

export const PNPM = /\bpnp[mx]\b/;
export const PNPM_STORE = "phi-pnpm-store";

/** A folder in the home that a package manager must write in. The job gets a copy, which starts from the real one. */
interface Store {
  /** Of the copy. */
  name: string;
  /** The files that mark a project which uses it. */
  manifests: string[];
  /** The commands that use it, in any folder. */
  programs: RegExp;
  /** Which commands need the copy even if they cannot download. Until one has, builds read the real store. */
  offline?: RegExp;
  /** A large store takes a second to link, which `ls` should not wait for. */
  isLarge?: true;
  usual: (env: Env) => string;
  /** What the copy starts with. */
  parts: string[];
  env: (copy: string, profile: Profile, usual: string) => Env;
}

const GO_PROGRAMS = /\b(?:go|golangci-lint|gotestsum)\b/;
const ANY = /^/;
const BUILD_SCRIPTS = /\b(?:make|task|just|mage|sh|bash)\b/;

const cacheHome = (env: Env): string => env.XDG_CACHE_HOME || join(userHome(env), ".cache");

function mavenRepository(env: Env): string {
  const settings = smallText(join(userHome(env), ".m2/settings.xml"))?.replace(/<!--.*?-->/gs, "") ?? "";
  const [, chosen] =
    /-Dmaven\.repo\.local=(\S+)/.exec(env.MAVEN_OPTS ?? "") ?? /<localRepository>\s*([^<]+?)\s*</.exec(settings) ?? [];
  return chosen?.replace("${user.home}", userHome(env)) ?? join(userHome(env), ".m2/repository");
}

function yarnEnv(copy: string, { cwd }: Profile): Env {
  const project = projectOf(cwd, [".yarnrc.yml", "yarn.lock"]) ?? cwd;
  const config = smallText(join(project, ".yarnrc.yml"));
  const isModern = config !== undefined || /"yarn@[2-9]/.test(smallText(join(project, "package.json")) ?? "");
  // From version 2, this variable would move the project's own cache.
  if (!isModern) return { YARN_GLOBAL_FOLDER: copy, YARN_CACHE_FOLDER: `${copy}-classic` };
  // Plug'n'Play notes where each package's archive is, so that must be a place which outlasts the job.
  const unpacks = /^nodeLinker: *["']?(?:node-modules|pnpm)/m.test(config ?? "");
  return { YARN_GLOBAL_FOLDER: copy, ...(!unpacks && { YARN_ENABLE_GLOBAL_CACHE: "false" }) };
}

const STORES: Store[] = [
  {
    name: "cargo",
    manifests: ["Cargo.toml"],
    programs: /\bcargo\b/,
    usual: (env) => env.CARGO_HOME || join(userHome(env), ".cargo"),
    parts: ["config.toml", "config", "registry/index", "registry/cache", "git/db"],
    env: (copy) => ({ CARGO_HOME: copy }),
  },
  {
    name: "go-modules",
    manifests: ["go.mod", "go.work"],
    programs: GO_PROGRAMS,
    usual: (env) => env.GOMODCACHE || join(env.GOPATH?.split(":")[0] || join(userHome(env), "go"), "pkg/mod"),
    parts: ["cache/download"],
    // Go keeps what it knows of the checksum database in the first folder of GOPATH.
    env: (copy, { env }) => ({ GOMODCACHE: copy, GOPATH: `${copy}-path:${env.GOPATH || join(userHome(env), "go")}` }),
  },
  {
    name: "gocache",
    manifests: ["go.mod", "go.work"],
    programs: GO_PROGRAMS,
    offline: ANY,
    isLarge: true,
    usual: (env) =>
      env.GOCACHE ||
      join(process.platform === "darwin" ? join(userHome(env), "Library/Caches") : cacheHome(env), "go-build"),
    parts: ["."],
    env: (copy) => ({ GOCACHE: copy }),
  },
  {
    name: "maven",
    manifests: ["pom.xml"],
    programs: /\bmvnw?\b/,
    offline: /\binstall\b/,
    isLarge: true,
    usual: mavenRepository,
    parts: ["."],
    env: (copy, { env }) => ({ MAVEN_OPTS: `${env.MAVEN_OPTS ?? ""} -Dmaven.repo.local=${copy}`.trimStart() }),
  },
  {
    name: "maven-wrapper",
    manifests: ["mvnw"],
    programs: /\bmvnw\b/,
    usual: (env) => env.MAVEN_USER_HOME || join(userHome(env), ".m2"),
    parts: ["wrapper"],
    env: (copy) => ({ MAVEN_USER_HOME: copy }),
  },
  {
    name: "gradle",
    manifests: ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"],
    programs: /\bgradlew?\b/,
    offline: ANY,
    usual: (env) => env.GRADLE_USER_HOME || join(userHome(env), ".gradle"),
    parts: ["gradle.properties", "init.gradle", "init.gradle.kts", "init.d", "wrapper", "jdks"],
    env: (copy, { env }, usual) => ({
      GRADLE_USER_HOME: copy,
      // An idle daemon keeps its locks until asked by UDP, which does not cross from one sandbox to another.
      GRADLE_OPTS: `-Dorg.gradle.daemon=false ${env.GRADLE_OPTS ?? ""}`.trimEnd(),
      GRADLE_RO_DEP_CACHE:
        env.GRADLE_RO_DEP_CACHE || (existsSync(join(usual, "caches/modules-2")) ? join(usual, "caches") : undefined),
    }),
  },
  {
    name: "yarn",
    manifests: ["yarn.lock", ".yarnrc.yml"],
    programs: /\byarn\b/,
    offline: ANY,
    isLarge: true,
    usual: (env) =>
      env.YARN_GLOBAL_FOLDER ||
      (env.XDG_DATA_HOME ? join(env.XDG_DATA_HOME, "yarn/berry") : join(userHome(env), ".yarn/berry")),
    parts: ["cache"],
    env: yarnEnv,
  },
  {
    name: "corepack",
    manifests: ["package.json"],
    programs: /\b(?:corepack|pnpm|yarn)\b/,
    usual: (env) => env.COREPACK_HOME || join(cacheHome(env), "node/corepack"),
    parts: ["."],
    env: (copy) => ({ COREPACK_HOME: copy }),
  },
  {
    name: PNPM_STORE,
    manifests: ["pnpm-lock.yaml", "pnpm-workspace.yaml", "node_modules/.modules.yaml"],
    programs: PNPM,
    offline: ANY,
    usual: userHome,
    // It has a file for each file of each package, which are too many to link.
    parts: [],
    env: pnpmEnv,
  },
];

function pnpmEnv(copy: string): Env {
  const folders = { store_dir: copy, cache_dir: `${copy}-cache`, state_dir: `${copy}-state` };
  // From version 11, pnpm reads only its own prefix.
  const prefixed = ["npm", "pnpm"].flatMap((prefix) =>
    Object.entries(folders).map(([name, folder]): [string, string] => [`${prefix}_config_${name}`, folder]),
  );
  return Object.fromEntries(prefixed);
}

/** Archives and their checksums, Go's cache entries, and whole programs that were unpacked once. */
const NEVER_REWRITTEN =
  /(?<!SNAPSHOT.*)\.(?:crate|zip|jar|pom)(?:\.sha1)?$|\/[\da-f]{64}-[ad]$|\/jdks\/[^/.][^/]*(?<!\.lock)$|\/corepack\/v1\/[^/]+\/[^/]+$/;

/** A link serves for what is never rewritten, and the rest is copied. */
function mirror(from: string, to: string): void {
  if (NEVER_REWRITTEN.test(from)) {
    symlinkSync(from, to);
  } else if (statSync(from).isDirectory()) {
    mkdirSync(to, { recursive: true });
    for (const name of readdirSync(from)) orUndefined(() => mirror(join(from, name), join(to, name)));
  } else {
    copyFileSync(from, to, constants.COPYFILE_FICLONE);
  }
}

/** The nearest folder, from this one up, that has one of the files. */
function projectOf(folder: string, manifests: readonly string[]): string | undefined {
  if (manifests.some((manifest) => existsSync(join(folder, manifest)))) return folder;
  return folder === "/" ? undefined : projectOf(dirname(folder), manifests);
}

/** Whether a write to this path means that a package manager wanted to download something. */
export function isInStore(path: string, env: Env): boolean {
  const stores = STORES.filter(({ offline }) => offline !== ANY).flatMap(({ usual, parts }) =>
    parts.filter((part) => !part.startsWith("config")).map((part) => join(usual(env), part)),
  );
  // The first download makes the folders above the store too, but any program may make the one for caches.
  const isNew = path !== cacheHome(env) && !existsSync(path);
  return stores.some((store) => isWithin(path, store) || (isNew && isWithin(store, path)));
}

export function scratchFolder({ tempDir }: Profile, name: string): string {
  return join(tempDir, ".cache", name);
}

/** The job's copies of the stores. They lie in its temporary folder, so its other sandboxes may have made some. */
export class StoreCopies {
  readonly #profile: Profile;
  /** The stores that the project had no use for when that was last looked into. */
  readonly #unused = new Set<Store>();

  constructor(profile: Profile) {
    this.#profile = profile;
  }

  /** The variables for the copies. It first makes those that the command needs. */
  envFor(command: string): Env {
    const profile = this.#profile;
    const folder = scratchFolder(profile, ".");
    const made = existsSync(folder) ? namesIn(folder) : [];
    const variables: Env = {};
    for (const store of STORES) {
      const exists = made.includes(store.name);
      if (!exists && !this.#isNeeded(store, command)) continue;
      const [copy, usual] = [scratchFolder(profile, store.name), store.usual(profile.env)];
      if (!exists) {
        mkdirSync(copy, { recursive: true });
        for (const part of store.parts) orUndefined(() => mirror(join(usual, part), join(copy, part)));
      }
      Object.assign(variables, store.env(copy, profile, usual));
    }
    return variables;
  }

  #isNeeded(store: Store, command: string): boolean {
    const { cwd, network, hosts } = this.#profile;
    if (!network && hosts.length === 0 && !store.offline?.test(command)) return false;
    if (store.programs.test(command)) return true;
    if ((store.isLarge || this.#unused.has(store)) && !BUILD_SCRIPTS.test(command)) return false;
    if (projectOf(cwd, store.manifests)) return true;
    this.#unused.add(store);
    return false;
  }
}
