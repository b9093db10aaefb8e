import { constants } from "node:fs";
import { join, resolve } from "node:path";
import { GIT_CONTROLS, type GitSetting, readGitConfig } from "../../git/repository.ts";
import { smallText, statOf } from "../../util/paths.ts";
import { restore, type Backup } from "./file-backup.ts";

const OPEN_FOLDER = constants.S_IFDIR | constants.S_IXUSR;

/** What `git init` and `git clone` write, and an identity. */
const HARMLESS_SETTING =
  /^(?:core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)|extensions\.(?:objectformat|refstorage)|user\.(?:name|email)|remote\.(?:url|fetch)|branch\.(?:remote|merge))$/;

/** Git runs no hook of such a name. */
export function isSample(path: string): boolean {
  return /\/hooks\/[^/]+\.sample$/.test(path);
}

function configText(settings: readonly GitSetting[]): string {
  const header = ({ key, subsection }: GitSetting): string =>
    `[${key.split(".")[0]}${subsection && ` "${subsection}"`}]\n`;
  const line = ({ key, value }: GitSetting): string =>
    `\t${key.split(".")[1]} = "${value.replace(/["\\]/g, "\\$&")}"\n`;
  return [...Map.groupBy(settings, header)].map(([head, group]) => head + group.map(line).join("")).join("");
}

/** Leaves a repository that a command made with no hooks and a harmless config. Returns the paths that held more. */
export function sanitizeRepo(gitDir: string, checkout: string): string[] {
  if (!statOf(gitDir)?.isDirectory()) return restore(gitDir, undefined, isSample);
  const config = join(gitDir, "config");
  const settings = readGitConfig(config);
  const harmless = settings.filter(
    ({ key, value }) => HARMLESS_SETTING.test(key) || (key === "core.worktree" && resolve(gitDir, value) === checkout),
  );
  const wanted: Partial<Record<string, Backup>> = {
    // Always written anew, in case git reads something in it differently.
    config: { type: "file", mode: 0o644, bytes: Buffer.from(configText(harmless)) },
    hooks: statOf(join(gitDir, "hooks")) && { type: "folder", mode: 0o755, entries: new Map() },
  };
  const changed = GIT_CONTROLS.flatMap((name) => restore(join(gitDir, name), wanted[name], isSample));
  return changed.filter((path) => path !== config || harmless.length < settings.length);
}

/** With `.git` broken, git takes a checkout that has a `HEAD` for a bare repository, and obeys a `config` beside it. */
export function sanitizeCheckout(root: string): string[] {
  if (!statOf(join(root, "HEAD"))?.size || statOf(join(root, ".git"))?.isFile()) return [];
  const canEnter = (name: string): boolean =>
    ((statOf(join(root, ".git", name))?.mode ?? 0) & OPEN_FOLDER) === OPEN_FOLDER;
  const isSound =
    statOf(join(root, ".git/HEAD"))?.isFile() &&
    /^(?:ref: refs\/|[\da-f]{40})/.test(smallText(join(root, ".git/HEAD")) ?? "") &&
    ["objects", "refs"].every(canEnter);
  const hasConfig = ["config", "commondir"].some((name) => statOf(join(root, name))?.isDirectory() === false);
  return isSound || !hasConfig ? [] : restore(join(root, "HEAD"), undefined, isSample);
}
