import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const NOTICE_FILE = /^(licen[cs]e|copying|notice)/i;

const RIPGREP = `ripgrep is Copyright (c) 2015 Andrew Gallant, and may be used under the Unlicense or the MIT License:
https://github.com/BurntSushi/ripgrep. It is linked statically with PCRE2, which is under the BSD 3-Clause License:
https://github.com/PCRE2Project/pcre2. The executable comes unchanged from the @vscode/ripgrep packages listed below.`;

/** The notices of everything in a binary that is not phi's own. `inputs` are the files that the bundler used. */
export function thirdPartyNotices(root: string, inputs: readonly string[]): string {
  const read = (path: string): string => readFileSync(join(root, path), "utf8");
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const packages = new Map([...folders].map((folder) => packageNotice(resolve(root, folder))));
  const sections: [string, string][] = [
    [`Bun ${Bun.version}`, read("node_modules/bun-types/docs/project/license.mdx").replace(/^---[^]*?---/, "")],
    ["ripgrep", RIPGREP],
    ["The model table", read("providers/catalog/NOTICE")],
    ...[...packages].sort(([a], [b]) => a.localeCompare(b, "en")),
  ];
  const rule = "=".repeat(80);
  const body = sections.map(([title, text]) => `${rule}\n${title}\n${rule}\n\n${text.trim()}\n`);
  return ["The phi executables contain the following software and data.\n", ...body].join("\n");
}

function packageNotice(folder: string): [title: string, text: string] {
  const manifest = readFileSync(join(folder, "package.json"), "utf8");
  const { name, version, license } = JSON.parse(manifest) as Record<string, string | undefined>;
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && NOTICE_FILE.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), "utf8").trim());
  if (!license && texts.length === 0) throw new Error(`${name} states no licence, so it cannot be distributed.`);
  const text = texts.join("\n\n") || `The package declares the licence ${license} and ships no text of it.`;
  return [`${name} ${version}${license ? ` (${license})` : ""}`, text];
}
