import { join, relative } from "node:path";
import { isWithin } from "../util/paths.ts";

export interface PathPattern {
  /** As it was given. */
  text: string;
  /** It starts with `!`, and takes back what the patterns before it said. */
  isException: boolean;
  matches: (path: string) => boolean;
}

/** Where patterns start: a directory, and the path to it from the tree's root. */
export interface PatternBase {
  cwd: string;
  prefix: string;
}

/**
 * Reads a pattern as `.gitignore` does: one with no slash matches at any depth, one with a slash starts at the base,
 * and a folder stands for all that is in it. It matches paths from the tree's root.
 */
export function pathPattern(text: string, { cwd, prefix }: PatternBase): PathPattern {
  const isException = text.startsWith("!");
  const given = text.slice(isException ? 1 : 0);
  const name = given.replace(/(?<=.)\/+$/, "");
  const isAnchored = name.includes("/") || name === ".";
  const fromBase = isWithin(name, cwd) ? relative(cwd, name) : name;
  const spelt = join("/", prefix, isAnchored ? fromBase : `**/${name}`).replace(/^\/|\/$/g, "") || "**";
  const globs = [...(given.endsWith("/") ? [] : [spelt]), `${spelt}/**`].map((glob) => new Bun.Glob(`/${glob}`));
  // A name such as `[id].ts` means itself too.
  const matches = (path: string): boolean => isWithin(path, spelt) || globs.some((glob) => glob.match(`/${path}`));
  return { text, isException, matches };
}

/** The last pattern that matches decides. Nothing if none does. */
export function verdictOn(path: string, patterns: readonly PathPattern[]): boolean | undefined {
  const last = patterns.findLast((pattern) => pattern.matches(path));
  return last && !last.isException;
}
