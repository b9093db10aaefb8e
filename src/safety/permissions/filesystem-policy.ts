import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { findRepository, GIT_CONTROLS, gitConfigOf, gitPath, type Repository } from "../../git/repository.ts";
import { phiHome } from "../../util/folders.ts";
import { isWithin, namesIn, realPath } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import type { MountNamespace } from "../../workspace/namespace.ts";
import { credentialStores } from "../secrets/credential-stores.ts";

/** A real path and all beneath it, but for deeper rules. What no rule covers is readable. */
export interface PathRule {
  path: string;
  /**
   * `none`: a credential store, or the home folder. `concealed`: a file of git's config that holds a token, and that
   * commands get without it, since git fails if it cannot open it. `protected`: what the next CI step would run, such as
   * git's hooks; where the sandbox cannot make it read-only, changes to it are undone.
   */
  access: "none" | "concealed" | "read" | "write" | "protected";
  /** Commands may write there, as in `.git` to commit, but file tools may not. */
  shellOnly?: true;
  /** The path is a symlink with this target, in a closed folder that a sandbox may show as empty. */
  link?: string;
}

export interface FilesystemPolicy {
  /** Outer ones first. */
  rules: PathRule[];
  repository?: Repository;
}

export interface WorkspaceRoot {
  /** Absolute. */
  cwd: string;
  /** The whole environment. Commands get it without its secrets. */
  env: Env;
  /** Further folders that count as the workspace. */
  addDirs?: readonly string[];
  /** Folders of skills besides the usual ones, which the model may read wherever they are. */
  skills?: readonly string[];
  /** Present if the workspace is a private copy at the checkout's own path. */
  namespace?: MountNamespace;
  /** What a private copy needs besides: its original closed, and what it borrows from there readable. */
  pathRules?: readonly PathRule[];
}

/** Parts of phi's home that the model is meant to read. */
const READABLE_IN_PHI_HOME = ["skills", "AGENTS.md"];
export const PROJECT_FILES = [".phi", ".mcp.json"];
/** Other agents' settings, whose deny rules hold for phi too. */
export const AGENT_SETTINGS = [
  ".claude/settings.json",
  ".claude/settings.local.json",
  ".cursor/cli.json",
  ".gemini/settings.json",
];
/** Other processes' environments, memory and open files, and the disks themselves. */
const KERNEL_FOLDERS = /^\/proc\/(?:\d+|self|thread-self|kcore)(?:\/|$)|^\/dev\/(?!shm\/)/;

export function restoredNote(paths: string): string {
  return `Restored ${paths}: only with --mode full may a command change git's hooks and config, or phi's project files.`;
}

export function ruleAt(rules: readonly PathRule[], path: string): PathRule | undefined {
  return rules.findLast((rule) => isWithin(path, rule.path));
}

export function isCredential(rule: PathRule | undefined): boolean {
  return rule?.access === "none" || rule?.access === "concealed";
}

/** Whether the shell may write there, in a mode that lets it write. */
export function isWritable(rule: PathRule | undefined): boolean {
  return rule?.access === "write";
}

/** The credential store that a real path is in, if any. */
export function storeAround(rules: readonly PathRule[], path: string): string | undefined {
  const rule = ruleAt(rules, path);
  return isCredential(rule) ? rule?.path : KERNEL_FOLDERS.test(path) ? path : undefined;
}

/** Outer ones first. Of two rules for one path, the later holds. */
export function inOrder(rules: readonly PathRule[]): PathRule[] {
  return [...new Map(rules.map((rule) => [rule.path, rule])).values()].sort((a, b) => a.path.length - b.path.length);
}

/** The rules for the file system as it is now. */
export function filesystemPolicy({ cwd, env, addDirs = [], pathRules = [] }: WorkspaceRoot): FilesystemPolicy {
  const rule = (access: PathRule["access"], paths: readonly string[]): PathRule[] =>
    paths.map((path) => ({ path: realPath(resolve(cwd, path)), access }));
  const repository = findRepository(realPath(cwd));
  const { included, settings } = gitConfigOf(repository, env);

  const open = inOrder([
    ...rule("none", credentialStores(env)),
    ...rule("read", READABLE_IN_PHI_HOME.map((name) => join(phiHome(env), name)).filter(existsSync)),
    ...rule(
      "read",
      [process.execPath].filter((program) => isWithin(program, phiHome(env))),
    ),
    ...rule("write", [cwd, ...addDirs]),
    ...(repository?.gitDir ? [{ path: realPath(repository.gitDir), access: "write", shellOnly: true } as const] : []),
    ...pathRules,
  ]);
  const projects = [cwd, ...addDirs, repository?.root ?? cwd];
  const gitDirs = [
    repository?.gitDir ?? [],
    addDirs.map((folder) => resolve(cwd, folder, ".git")).filter(existsSync),
  ].flat();
  const controls = gitDirs.flatMap((gitDir) => GIT_CONTROLS.map((name) => join(gitDir, name)));
  const hookFolders = [
    ...controls.filter((path) => path.endsWith("/hooks")),
    ...settings.flatMap(({ key, value }) =>
      key === "core.hookspath" ? gitPath(value, repository?.root ?? cwd, env) : [],
    ),
  ];
  // A hook may be a link to a script among the project's files.
  const linkedHooks = hookFolders
    .flatMap((folder) => namesIn(folder).flatMap((name) => (name.endsWith(".sample") ? [] : join(folder, name))))
    .filter((hook) => realPath(hook) !== hook);
  const guarded = rule("protected", [
    ...projects.flatMap((project) => PROJECT_FILES.map((name) => join(project, name))),
    ...controls,
    ...projects.flatMap((project) => AGENT_SETTINGS.map((name) => join(project, name))).filter(existsSync),
    ...(env.PHI_POLICY ? [env.PHI_POLICY] : []),
    ...hookFolders,
    ...linkedHooks,
    ...included,
  ]);
  // Only ever a narrowing: a checkout's `.phi` may be a link to anywhere.
  const narrows = ({ path }: PathRule): boolean =>
    [path, dirname(path)].every((place) => isWritable(ruleAt(open, place)));
  return { rules: inOrder([...open, ...guarded.filter(narrows)]), repository };
}
