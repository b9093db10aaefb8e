import { existsSync, readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { gitConfigOf, gitPath, type Repository } from "../../git/repository.ts";
import { once } from "../../util/async.ts";
import { phiHome, userHome } from "../../util/folders.ts";
import { isWithin, realPath, smallText, statOf } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import { isDotenv } from "../secrets/environment.ts";
import {
  type FilesystemPolicy,
  filesystemPolicy,
  inOrder,
  type PathRule,
  ruleAt,
  storeAround,
  type WorkspaceRoot,
} from "./filesystem-policy.ts";
import { linksIn, toolchainPaths } from "./toolchains.ts";

const MAX_LINKS = 40;
/** What containers and system accounts have for a home, and every program needs. */
const SHARED_FOLDER = /^\/(?:(?:private\/)?(?:var\/)?tmp|(?:usr\/)?s?bin|usr|usr\/local|var|opt|etc|dev)?$/;
const GIT_FILE_SETTING =
  /^(?:core\.(?:excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir|http\.sslcainfo)$/;
const GIT_SECTION = /^\s*\[(?:core|user|http|url|credential|remote|alias)[ \]]/im;

/** Git stops at a config file that it cannot open. A repository's own config may name any file, so that is looked at. */
function gitFiles(repository: Repository | undefined, env: Env): string[] {
  const user = gitConfigOf(undefined, env);
  const { included } = gitConfigOf(repository, env);
  const objects = join(repository?.gitDir ?? "/nowhere", "objects");
  const borrowed = (smallText(join(objects, "info/alternates")) ?? "")
    .split("\n")
    .map((line) => resolve(objects, line));
  return [
    ...user.own,
    ...user.included,
    ...user.settings.flatMap(({ key, value }) => (GIT_FILE_SETTING.test(key) ? gitPath(value, "/", env) : [])),
    ...included.filter((path) => GIT_SECTION.test(smallText(path) ?? "")),
    ...borrowed.filter((path) => basename(realPath(path)) === "objects" && existsSync(join(path, "pack"))),
  ];
}

/** The symlinks that the system follows on its way to an absolute path, each by its real place. */
function linksOnTheWay(path: string, found: string[] = []): string[] {
  if (path === "/" || found.length >= MAX_LINKS || realPath(path) === path) return found;
  linksOnTheWay(dirname(path), found);
  const entry = join(realPath(dirname(path)), basename(path));
  if (!statOf(entry)?.isSymbolicLink()) return found;
  found.push(entry);
  return linksOnTheWay(resolve(dirname(entry), readlinkSync(entry)), found);
}

/** What commands and the model need of the home folder, as they would spell it. */
function neededPaths(
  { repository }: FilesystemPolicy,
  place: WorkspaceRoot,
  isTrusted: (path: string) => boolean,
): string[] {
  const { env } = place;
  const home = userHome(env);
  const skills = [
    join(home, ".claude/skills"),
    join(home, ".agents/skills"),
    join(phiHome(env), "skills"),
    ...(place.skills ?? []),
  ];
  return [
    ...toolchainPaths(env, isTrusted),
    ...gitFiles(repository, env),
    ...skills,
    ...skills.filter(isTrusted).flatMap(linksIn),
  ];
}

/**
 * Closes the home folder, but for the checkout and what toolchains need. `allowed` are the paths that the user opened,
 * which may lie in a credential store.
 */
export function closeHome(
  policy: FilesystemPolicy,
  place: WorkspaceRoot,
  allowed: readonly string[] = [],
): FilesystemPolicy {
  const home = realPath(resolve(userHome(place.env)));
  const checkout = policy.repository && !isWithin(home, policy.repository.root) ? [policy.repository.root] : [];
  const closes = !SHARED_FOLDER.test(home) && !ruleAt(policy.rules, home) && existsSync(home);
  const base = inOrder([...(closes ? [{ path: home, access: "none" } as const] : []), ...policy.rules]);
  // A link in the checkout may lead anywhere.
  const isTrusted = (path: string): boolean =>
    linksOnTheWay(path).every(
      (link) => ruleAt(base, link)?.access !== "write" && !checkout.some((root) => isWithin(link, root)),
    );
  const needed = closes ? neededPaths(policy, place, isTrusted).filter((path) => existsSync(path)) : [];
  const wanted = [...checkout, ...new Set(needed.map((path) => resolve(path)).filter(isTrusted))];
  const opened = allowed.filter(isTrusted);

  let rules = base;
  const isClosed = (path: string): boolean => ruleAt(rules, path)?.access === "none";
  const open = (rule: PathRule): void => void (rules = inOrder([...rules, rule]));
  const outerFirst = (paths: readonly string[]): string[] =>
    paths.map((path) => realPath(path)).sort((a, b) => a.length - b.length);
  for (const path of outerFirst(wanted)) {
    if (path !== home && isClosed(path) && !storeAround(policy.rules, path)) open({ path, access: "read" });
  }
  for (const path of outerFirst(opened)) if (isClosed(path)) open({ path, access: "read" });
  const spelled = [resolve(place.cwd), ...(place.addDirs ?? []).map((path) => resolve(place.cwd, path))];
  for (const path of new Set([...wanted, ...opened, ...spelled].flatMap((one) => linksOnTheWay(one)))) {
    if (isClosed(path) && !storeAround(policy.rules, path)) open({ path, access: "read", link: readlinkSync(path) });
  }
  // A sandbox need not close again what lies in a closed folder.
  const isRedundant = ({ path, access }: PathRule): boolean => access === "none" && isClosed(dirname(path));
  return { ...policy, rules: rules.filter((rule) => !isRedundant(rule)) };
}

/**
 * Tells whether a file that is offered to the model, such as a skill, leads into a credential store, or from the
 * checkout into the closed home. It looks for those once, and only if a symlink is involved.
 */
export function credentialLinkCheck(place: WorkspaceRoot): (path: string) => boolean {
  const policy = once(() => filesystemPolicy(place));
  const withHomeClosed = once(() => closeHome(policy(), place));
  return (path) => {
    const absolute = resolve(place.cwd, path);
    const real = realPath(absolute);
    if (real === absolute) return false;
    const checkout = policy().repository?.root ?? realPath(place.cwd);
    const fromCheckout = linksOnTheWay(absolute).some((link) => isWithin(link, checkout));
    if (fromCheckout && isDotenv(basename(real))) return true;
    return storeAround((fromCheckout ? withHomeClosed() : policy()).rules, real) !== undefined;
  };
}
