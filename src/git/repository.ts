import { dirname, join, resolve } from "node:path";
import { credentialsIn, isSecretName } from "../safety/secrets/environment.ts";
import { userHome } from "../util/folders.ts";
import { namesIn, realPath, smallText, statOf } from "../util/paths.ts";
import type { Env } from "../util/types.ts";

const MAX_CONFIG_FILES = 32;

/** The parts of a git folder that say what git runs. `commondir` would make it use another folder's. */
export const GIT_CONTROLS = ["config", "config.worktree", "hooks", "commondir"];

export interface Repository {
  /** The folder that holds `.git`. */
  root: string;
  /** Where objects, config and hooks are. Absent if `.git` points at a repository that does not point back. */
  gitDir?: string;
}

export interface GitSetting {
  /** `section.name` in lower case, without the subsection. */
  key: string;
  subsection: string;
  value: string;
  file: string;
}

/** Enough of git's config syntax to find paths and credentials; running git for that would cost milliseconds. */
export function readGitConfig(file: string): GitSetting[] {
  const settings: GitSetting[] = [];
  let [section, subsection] = ["", ""];
  for (const line of (smallText(file) ?? "").split("\n")) {
    const header = /^\s*\[([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\]/.exec(line);
    if (header) [section, subsection] = [header[1] ?? "", header[2] ?? ""];
    const entry = /^\s*([A-Za-z][\w-]*)\s*(?:=((?:"(?:[^"\\]|\\.)*"|[^"#;])*))?/.exec(line.slice(header?.[0].length));
    if (!entry) continue;
    const value = (entry[2] ?? "true").trim().replace(/\\(.)|"/g, "$1");
    settings.push({ key: `${section}.${entry[1]}`.toLowerCase(), subsection, value, file });
  }
  return settings;
}

/** A path as git's config gives it. */
export function gitPath(value: string, base: string, env: Env): string {
  return value.startsWith("~/") ? join(userHome(env), value.slice(2)) : resolve(base, value);
}

/** The user's and the repository's config, with every file that they may include, whatever the condition. */
export function gitConfigOf(
  repository: Repository | undefined,
  env: Env,
): { own: string[]; included: string[]; settings: GitSetting[] } {
  const home = userHome(env);
  const own = [
    env.GIT_CONFIG_GLOBAL ?? join(home, ".gitconfig"),
    join(env.XDG_CONFIG_HOME || join(home, ".config"), "git/config"),
    ...(repository?.gitDir ? [join(repository.gitDir, "config")] : []),
  ];
  const files = new Set(own);
  const settings: GitSetting[] = [];
  for (const file of files) {
    for (const setting of readGitConfig(file)) {
      settings.push(setting);
      const includes = /^include(?:if)?\.path$/.test(setting.key) && files.size < MAX_CONFIG_FILES;
      if (includes) files.add(gitPath(setting.value, dirname(file), env));
    }
  }
  return { own, included: [...files].filter((file) => !own.includes(file)), settings };
}

/** Tokens in remote URLs and in headers, as CI checkouts leave them. */
export function credentialsOf({ key, subsection, value }: GitSetting): string[] {
  const text = `${subsection} ${value}`;
  const tokensAsUser = [...text.matchAll(/https?:\/\/([\w-]{20,})[:@]/g)].flatMap(([, token]) => token ?? []);
  const basic = /authorization: *basic +(\S+)/i.exec(value)?.[1];
  const decoded = basic ? Buffer.from(basic, "base64").toString().split(":").slice(1) : [];
  const named = isSecretName(key) && /\.(?:\w*token|\w*pass(?:word)?)$/.test(key) ? [value] : [];
  return [...credentialsIn(text), ...tokensAsUser, ...decoded, ...named];
}

/** The git folders of a repository's submodules, and of theirs. */
export function submoduleGitDirs(gitDir: string): string[] {
  // A submodule's name may hold slashes.
  const below = (folder: string): string[] =>
    namesIn(folder)
      .map((name) => join(folder, name))
      .filter((path) => statOf(path)?.isDirectory())
      .flatMap((path) => (statOf(join(path, "HEAD")) ? [path, ...submoduleGitDirs(path)] : below(path)));
  return below(join(gitDir, "modules"));
}

/** The repository around a real path. */
export function findRepository(from: string): Repository | undefined {
  for (let root = from; ; root = dirname(root)) {
    const stats = statOf(join(root, ".git"));
    if (stats) return { root, gitDir: stats.isDirectory() ? join(root, ".git") : linkedGitDir(root) };
    if (root === "/") return undefined;
  }
}

/** Commands get to write there, so the word of the checkout's `.git` file is not enough. */
function linkedGitDir(root: string): string | undefined {
  const pointer = /^gitdir: (.+)/.exec(smallText(join(root, ".git")) ?? "")?.[1];
  if (!pointer) return undefined;
  const own = realPath(resolve(root, pointer.trim()));
  const leadsTo = (path: string | undefined, target: string): boolean =>
    path !== undefined && realPath(resolve(own, path.trim())) === target;

  const common = dirname(dirname(own));
  const isWorktree = dirname(own) === join(common, "worktrees") && leadsTo(smallText(join(own, "commondir")), common);
  if (isWorktree && leadsTo(smallText(join(own, "gitdir")), join(root, ".git"))) return common;
  const submoduleOf = readGitConfig(join(own, "config")).findLast(({ key }) => key === "core.worktree");
  return leadsTo(submoduleOf?.value, root) ? own : undefined;
}
