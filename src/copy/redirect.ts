import { symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import type { Folder } from "../changes/folder.ts";
import { survey } from "../changes/survey.ts";
import { MAX_SETTINGS_BYTES } from "../util/files.ts";
import { userHome } from "../util/folders.ts";
import { isWithin, namesIn, smallText, statOf } from "../util/paths.ts";
import type { Env } from "../util/types.ts";

/** The files in which installers write down where they installed, or what they installed from. */
const INSTALLED_PATHS =
  /(?:^|\/)(?:\.?bin\/[^/]+|[^/]+\.(?:pth|egg-link)|__editable__[^/]*|pyvenv\.cfg|\.modules\.yaml|\.pnpm-workspace-state[^/]*|CMakeCache\.txt)$/;
const EDITABLE_INSTALL = /\.(?:pth|egg-link)$|^__editable__.*\.py$/;

/** Replaces a folder's path in a text, but not where it is a part of another name. */
export function redirected(text: string, from: string, to: string): string {
  return text.replace(new RegExp(`(?<![\\w.-])${RegExp.escape(from)}(?![\\w.-])`, "g"), () => to);
}

/** Points the links and installed files among `roots` at the copy where they point at its original. */
export async function redirectFiles(copy: Folder, roots: readonly string[], original: string): Promise<void> {
  for (const path of (await survey(copy, roots)).keys()) {
    const stats = statOf(copy.locate(path));
    const isLink = stats?.isSymbolicLink();
    if (!isLink && !(stats?.isFile() && stats.size <= MAX_SETTINGS_BYTES && INSTALLED_PATHS.test(path))) continue;
    const text = copy.read(path)?.toString() ?? "";
    const moved = redirected(text, original, copy.path);
    if (moved === text || text.includes("\0") || text.includes("\ufffd")) continue;
    if (isLink) symlinkSync(moved, copy.prepare(path));
    else copy.write(path, Buffer.from(moved));
  }
}

/** The checkout's folders that a Python outside it imports from, after `pip install -e`. */
function editableSources(original: string, env: Env, commands: readonly string[]): string[] {
  const named = commands.flatMap(
    (command) => command.replaceAll("~/", `${userHome(env)}/`).match(/\/[^\s'"=:]*\/bin(?=\/)/g) ?? [],
  );
  const prefixes = [...(env.PATH ?? "").split(delimiter), ...named].map((bin) => dirname(bin));
  const sites = [...new Set([...prefixes, join(userHome(env), ".local")])]
    .filter((prefix) => !isWithin(prefix, original))
    .flatMap((prefix) =>
      namesIn(join(prefix, "lib")).flatMap((name) => (name.startsWith("python") ? join(prefix, "lib", name) : [])),
    )
    .flatMap((lib) => ["site-packages", "dist-packages"].map((name) => join(lib, name)));
  const files = sites.flatMap((site) =>
    namesIn(site).flatMap((name) => (EDITABLE_INSTALL.test(name) ? join(site, name) : [])),
  );
  const mention = new RegExp(`${RegExp.escape(original)}(?:/[^'"\\n]*)?(?=['"\\n]|$)`, "g");
  // An import hook names each package's own folder, and the other files the folder that holds the packages.
  return files.flatMap((file) =>
    (smallText(file)?.match(mention) ?? []).map((path) => (file.endsWith(".py") ? dirname(path) : path)),
  );
}

/** The environment for a copy at another path. `commands` may name a Python that is not on the `PATH`. */
export function redirectEnv(env: Env, original: string, copy: string, commands: readonly string[]): Env {
  const sources = editableSources(original, env, commands).filter((path) => isWithin(path, original));
  const pythonPath = [...new Set(sources), env.PYTHONPATH].filter(Boolean).join(delimiter) || undefined;
  const isPhis = (name: string): boolean => /^(?:PHI_|HOME$|TMPDIR$)/.test(name);
  const entries = Object.entries({ ...env, PYTHONPATH: pythonPath });
  return Object.fromEntries(
    entries.map(([name, value]) => [name, value && !isPhis(name) ? redirected(value, original, copy) : value]),
  );
}
