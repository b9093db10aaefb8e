import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { orUndefined, UsageError } from "./errors.ts";
import type { Env } from "./types.ts";

export function userHome(env: Env): string {
  const home = env.HOME || orUndefined(homedir);
  // As in a container or a service that runs under an id with no entry in /etc/passwd.
  if (!home) throw new UsageError("HOME is not set, and this user has no home folder. Set HOME to a writable folder.");
  return home;
}

/** Where config, sessions, extensions and caches live. */
export function phiHome(env: Env): string {
  return resolve(env.PHI_HOME || join(userHome(env), ".phi"));
}

export function inRepository(path: string): boolean {
  return existsSync(join(path, ".git")) || (path !== dirname(path) && inRepository(dirname(path)));
}

/** The folders from the root of the git repository down to `folder`, or `folder` alone outside a repository. */
export function foldersFromRepositoryRoot(folder: string): string[] {
  const folders: string[] = [];
  for (let current = folder; current !== folders[0]; current = dirname(current)) {
    folders.unshift(current);
    if (existsSync(join(current, ".git"))) return folders;
  }
  return [folder];
}

export function tempRoot(env: Env): string {
  return env.TMPDIR || tmpdir();
}
