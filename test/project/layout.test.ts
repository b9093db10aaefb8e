import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const ROOT = join(import.meta.dir, "../..");

/**
 * Imports point down this list, and the parts of one tier do not import each other. `*` makes each folder there a part.
 * docs/architecture.md shows the same.
 */
const TIERS = [
  ["src/index.ts", "src/testing.ts", "src/fronts/cli"],
  ["src/fronts/*"],
  ["src/features/index.ts"],
  ["src/features/*"],
  ["src/features/feature.ts"],
  ["src/command"],
  ["src/job"],
  ["src/settings"],
  ["src/agent"],
  ["src/session", "src/render", "src/mcp"],
  ["providers", "tools"],
  ["src/loop", "src/context", "src/copy"],
  ["src/safety", "src/changes"],
  ["src/git"],
  ["src/safety/secrets"],
  ["src/workspace"],
  ["src/core"],
  ["src/util"],
];

/** Of the parts that hold a file, the most specific. */
function partOf(file) {
  const matches = TIERS.flatMap((parts, tier) =>
    parts.flatMap((pattern) => {
      const name = new RegExp(`^${pattern.replace("*", "[^/.]+")}(?=/|$)`).exec(file)?.[0];
      return name ? { name, tier, specificity: pattern.length } : [];
    }),
  );
  return matches.sort((a, b) => b.specificity - a.specificity)[0];
}

const sources = [...new Bun.Glob("{src,providers,tools}/**/*.ts").scanSync(ROOT)];

test("every source file is in a tier", () => {
  expect(sources.filter((file) => !partOf(file))).toEqual([]);
});

test("imports, of types too, point down the tiers", () => {
  const wrong = sources.flatMap((file) =>
    [...readFileSync(join(ROOT, file), "utf8").matchAll(/(?:from |import\(|require\(|module )"(\.[^"]+\.ts)"/g)]
      .map(([, path]) => join(dirname(file), path))
      .filter((target) => partOf(target).name !== partOf(file).name && partOf(target).tier <= partOf(file).tier)
      .map((target) => `${file} imports ${target}`),
  );
  expect(wrong).toEqual([]);
});
