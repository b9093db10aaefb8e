import { readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";

const NOTICE_FILE = /^(licen[cs]e|copying|notice)/i;

interface Manifest {
  name: string;
  version: string;
  license?: string;
  author?: string | { name: string };
}

/** The licences of what Bun and ripgrep link. See scripts/update-notices.ts. */
export const LICENSES = join(import.meta.dir, "licenses");

export function bunLicense(root: string): string {
  return readFileSync(join(root, "node_modules/bun-types/docs/project/license.mdx"), "utf8").replace(
    /^---[^]*?---/,
    "",
  );
}

/** The notices of everything in a binary that is not phi's own. `inputs` are the files that the bundler used. */
export function thirdPartyNotices(root: string, inputs: readonly string[]): string {
  const read = (path: string): string => readFileSync(join(root, path), "utf8");
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const packages = new Map([...folders].map((folder) => packageNotice(resolve(root, folder))));
  const sections: [string, string][] = [
    [`Bun ${Bun.version}`, bunLicense(root)],
    ["The model table", read("providers/catalog/NOTICE")],
    ...[...packages].sort(([a], [b]) => a.localeCompare(b, "en")),
    ...readdirSync(LICENSES)
      .sort()
      .map((file): [string, string] => [
        `In Bun or ripgrep: ${basename(file, ".txt")}`,
        readFileSync(join(LICENSES, file), "utf8"),
      ]),
  ];
  const rule = "=".repeat(80);
  const body = sections.map(([title, text]) => `${rule}\n${title}\n${rule}\n\n${text.trim()}\n`);
  return ["The phi executables contain the following software and data.\n", ...body].join("\n");
}

/** Where `license` offers a choice that includes MIT, the long text of the Apache licence is left out. */
export function licenseTexts(folder: string, license: string = ""): string {
  const isUnused = (name: string): boolean => /apache/i.test(name) && /MIT( OR |\/)|( OR |\/)MIT/.test(license);
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && NOTICE_FILE.test(entry.name) && !isUnused(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), "utf8").trim())
    .sort()
    .join("\n\n");
}

export function packageNotice(folder: string): [title: string, text: string] {
  const manifest = readFileSync(join(folder, "package.json"), "utf8");
  const { name, version, license, author } = JSON.parse(manifest) as Manifest;
  const text = licenseTexts(folder, license);
  if (!license && !text) throw new Error(`${name} states no licence, so it cannot be distributed.`);
  const holder = typeof author === "object" ? author.name : author;
  const declared = `The package, by ${holder ?? "its authors"}, declares the licence ${license} and ships no text of it. See "license-${license}" below.`;
  return [`${name} ${version}${license ? ` (${license})` : ""}`, text || declared];
}
