import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { phiHome } from "../core/files.ts";
import type { Env } from "../core/types.ts";
import { credentialStores } from "./credential-stores.ts";
import { isWithin, namesIn, realPath } from "../workspace/paths.ts";
import { credentialsOf, findRepository, GIT_CONTROLS, gitConfigOf, gitPath, type Repository } from "./repository.ts";

/** In rising order: of two zones with one path, the later holds. */
const ZONE_KINDS = [
  /** A file that git's config includes and that holds a token. Git fails if it cannot open it. */
  "gitCredential",
  "credential",
  "readable",
  "workspace",
  /** The shell may write there, to commit; file tools may not. */
  "git",
  /** What the next CI step would run: git's hooks and config, and phi's project files. */
  "kept",
] as const;

/** A real path and all beneath it, but for deeper zones. What is in no zone is readable. */
export interface Zone {
  path: string;
  kind: (typeof ZONE_KINDS)[number];
}

export interface Layout {
  /** Outer ones first. */
  zones: Zone[];
  repository?: Repository;
}

export interface Place {
  cwd: string;
  env: Env;
  addDirs?: readonly string[];
}

/** Parts of phi's home that the model is meant to read. */
const READABLE_IN_PHI_HOME = ["skills", "AGENTS.md"];
export const PROJECT_FILES = [".phi", ".mcp.json"];
/** Other processes' environments, memory and open files, and the disks themselves. */
const KERNEL_FOLDERS = /^\/proc\/(?:\d+|self|thread-self|kcore)(?:\/|$)|^\/dev\/(?!shm\/)/;

export function zoneAt(zones: readonly Zone[], path: string): Zone | undefined {
  return zones.findLast((zone) => isWithin(path, zone.path));
}

export function isCredential(zone: Zone | undefined): boolean {
  return zone?.kind === "credential" || zone?.kind === "gitCredential";
}

/** Whether the shell may write there, in a mode that lets it write. */
export function isWritable(zone: Zone | undefined): boolean {
  return zone?.kind === "workspace" || zone?.kind === "git";
}

/** The credential store that a real path is in, if any. */
export function storeAround(zones: readonly Zone[], path: string): string | undefined {
  const zone = zoneAt(zones, path);
  return isCredential(zone) ? zone?.path : KERNEL_FOLDERS.test(path) ? path : undefined;
}

function inOrder(zones: readonly Zone[]): Zone[] {
  const byKind = zones.toSorted((a, b) => ZONE_KINDS.indexOf(a.kind) - ZONE_KINDS.indexOf(b.kind));
  return [...new Map(byKind.map((zone) => [zone.path, zone])).values()].sort((a, b) => a.path.length - b.path.length);
}

/** Divides the file system into zones, as it is now. */
export function layoutOf({ cwd, env, addDirs = [] }: Place): Layout {
  const zone = (kind: Zone["kind"], paths: readonly string[]): Zone[] =>
    paths.map((path) => ({ path: realPath(resolve(cwd, path)), kind }));
  const repository = findRepository(realPath(cwd));
  const { included, settings } = gitConfigOf(repository, env);
  const withToken = included.filter((file) => settings.some((one) => one.file === file && credentialsOf(one).length));

  const open = inOrder([
    ...zone("gitCredential", withToken),
    ...zone("credential", credentialStores(env)),
    ...zone("readable", READABLE_IN_PHI_HOME.map((name) => join(phiHome(env), name)).filter(existsSync)),
    ...zone(
      "readable",
      [process.execPath].filter((program) => isWithin(program, phiHome(env))),
    ),
    ...zone("workspace", [cwd, ...addDirs]),
    ...zone("git", repository?.gitDir ? [repository.gitDir] : []),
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
  const kept = zone("kept", [
    ...projects.flatMap((project) => PROJECT_FILES.map((name) => join(project, name))),
    ...controls,
    ...hookFolders,
    ...linkedHooks,
    ...included,
  ]);
  // Only ever a narrowing: a checkout's `.phi` may be a link to anywhere.
  const narrows = ({ path }: Zone): boolean => [path, dirname(path)].every((place) => isWritable(zoneAt(open, place)));
  return { zones: inOrder([...open, ...kept.filter(narrows)]), repository };
}

/**
 * Whether a file that the checkout offers, such as `AGENTS.md` or a skill, leads into a credential store. It looks
 * for the stores only if a symlink is involved, so it is cheap for ordinary files.
 */
export function linksToCredential(path: string, place: Place): boolean {
  const absolute = resolve(place.cwd, path);
  const real = realPath(absolute);
  return real !== absolute && storeAround(layoutOf(place).zones, real) !== undefined;
}
