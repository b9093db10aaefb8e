// Collects the licences of what Bun and ripgrep link, which their npm packages lack, into scripts/release/licenses.
// Run it on Debian, with cargo, after upgrading either. Files there that it does not write come from their projects.
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { $ } from "bun";
import { bunLicense, LICENSES, licenseTexts, packageNotice } from "./release/notices.ts";

/** Each library, and the Debian package whose copyright file lists its holders and terms. */
const DEBIAN = {
  JavaScriptCore: "libjavascriptcoregtk-4.1-0",
  boringssl: "android-libboringssl",
  brotli: "libbrotli1",
  "c-ares": "libc-ares2",
  esbuild: "esbuild",
  highway: "libhwy1",
  jemalloc: "libjemalloc2",
  libarchive: "libarchive13",
  libdeflate: "libdeflate0",
  libicu: "libicu72",
  "libjpeg-turbo": "libjpeg62-turbo",
  libspng: "libspng0",
  libwebp: "libwebp7",
  mimalloc: "libmimalloc2.0",
  musl: "musl",
  pcre2: "libpcre2-8-0",
  tinycc: "tcc",
  xxhash: "libxxhash0",
  zstd: "libzstd1",
};
/** Those files refer to these by name. */
const COMMON = ["Apache-2.0", "CC0-1.0", "GPL-2", "LGPL-2", "LGPL-2.1", "MPL-1.1", "MPL-2.0"];

const LOL_HTML = "2.7.0";

const ROOT = join(import.meta.dir, "..");
const work = mkdtempSync(join(tmpdir(), "phi-notices-"));
process.on("exit", () => rmSync(work, { recursive: true }));
process.chdir(work);

/** Packages that have the same text share one copy of it. */
async function writeGrouped(name: string, notices: readonly (readonly [title: string, text: string])[]): Promise<void> {
  const groups = Map.groupBy(notices.toSorted(), ([, text]) => text);
  const parts = Array.from(
    groups,
    ([text, group]) => `${group.map(([title]) => `--- ${title}\n`).join("")}\n${text}\n`,
  );
  await Bun.write(join(LICENSES, `${name}.txt`), parts.join("\n"));
}

/** A published crate, and those that its lock file links into it on the systems that phi is built for. */
async function crateNotices(name: string, version: string, features: string = ""): Promise<[string, string][]> {
  await $`cargo info --quiet ${name}@${version}`.quiet();
  const sources = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "registry/src");
  const folderOf = (crate: string): string =>
    readdirSync(sources)
      .map((registry) => join(sources, registry, crate))
      .find(existsSync)!;
  cpSync(folderOf(`${name}-${version}`), join(work, name), { recursive: true });
  const targets = ["x86_64-unknown-linux-musl", "aarch64-apple-darwin"].flatMap((target) => ["--target", target]);
  const format = ["--edges", "normal,no-proc-macro", "--prefix", "none", "--format", "{p};{l}"];
  const tree =
    await $`cargo tree --manifest-path ${name}/Cargo.toml --features=${features} ${targets} ${format}`.text();
  const crates = new Map(
    Array.from(tree.matchAll(/^(\S+) v([^\s;]+).*;([^\n*]*?)(?: \(\*\))?$/gm), ([, crate, number, license]) => [
      `${crate}-${number}`,
      license,
    ]),
  );
  return Array.from(crates, ([crate, license]) => [
    `${crate} (${license})`,
    licenseTexts(folderOf(crate), license) || "The crate ships no text of its licence.",
  ]);
}

await $`apt-get download -qq ${Object.values(DEBIAN)}`.quiet();
for (const [library, name] of Object.entries(DEBIAN)) {
  const archive = readdirSync(work).find((file) => file.startsWith(`${name}_`))!;
  await $`dpkg-deb --extract ${archive} ${name}`;
  const text = readFileSync(join(work, name, "usr/share/doc", name, "copyright"), "utf8");
  await Bun.write(join(LICENSES, `${library}.txt`), `From the copyright file of Debian's ${name}.\n\n${text}`);
}
for (const name of COMMON) {
  await Bun.write(join(LICENSES, `license-${name}.txt`), Bun.file(`/usr/share/common-licenses/${name}`));
}

const ripgrep = /\d+\.\d+\.\d+/.exec(
  await $`${ROOT}/node_modules/@vscode/ripgrep-linux-${process.arch}/bin/rg --version`.text(),
)![0];
await writeGrouped("ripgrep", await crateNotices("ripgrep", ripgrep, "pcre2"));
await writeGrouped("lol-html", await crateNotices("lol_html", LOL_HTML));

const polyfills = Array.from(
  bunLicense(ROOT)
    .split("## Polyfills")[1]!
    .matchAll(/^\| \[`(.+?)`/gm),
  ([, name]) => name!,
);
await Bun.write(join(work, "package.json"), "{}");
await $`${process.execPath} add --ignore-scripts --linker=hoisted ${polyfills}`.quiet();
const manifests = new Bun.Glob("node_modules/*/package.json").scanSync({ cwd: work, absolute: true });
await writeGrouped(
  "polyfills",
  Array.from(manifests, (manifest) => packageNotice(dirname(manifest))),
);
