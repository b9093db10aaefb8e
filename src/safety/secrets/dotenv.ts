import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { smallText } from "../../util/paths.ts";
import { filterEnv, isDotenv, type Secret } from "./environment.ts";

/** A search from a home folder, or through a huge tree, must end. */
const MAX_FOLDERS = 20_000;
const FOLDERS_AT_ONCE = 64;
const DEPENDENCIES = /^(?:\.git|node_modules|\.?venv|site-packages|__pycache__|\.tox|\.cache|\.gradle|\.next|target)$/;
const TEMPLATE = /\.(?:example|sample|template|dist|defaults)(?:\.env)?$/;
/** A long run of letters and digits together, as in a key under a harmless name. */
const RANDOM_TEXT = /(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}/;
const PASSWORD_NAME = /(?:PASS(?:WORD|WD)?|_PWD|SECRET|TOKEN|KEY)$/i;

/** The `.env` files and their like below a folder, nearest first. Other jobs go on while a large tree is read. */
export async function findDotenvFiles(root: string): Promise<string[]> {
  const [folders, files]: [string[], string[]] = [[root], []];
  for (let read = 0; read < folders.length;) {
    const batch = folders.slice(read, read + FOLDERS_AT_ONCE);
    read += batch.length;
    const listings = await Promise.all(batch.map((folder) => readdir(folder, { withFileTypes: true }).catch(() => [])));
    for (const entry of listings.flat()) {
      const { name, parentPath } = entry;
      if (!entry.isDirectory()) {
        if (isDotenv(name)) files.push(join(parentPath, name));
      } else if (!DEPENDENCIES.test(name) && folders.length < MAX_FOLDERS) {
        folders.push(join(parentPath, name));
      }
    }
  }
  return files;
}

function secretsIn(name: string, value: string): Secret[] {
  const found = filterEnv({ [name]: value }).secrets;
  if (found.length === 0 && !RANDOM_TEXT.test(value)) return [];
  // A short password is ordinary text too, so it is masked only along with its name, or its URL.
  const isPassword = PASSWORD_NAME.test(name) && !/^(?:true|false|null|none|\$.*)$/i.test(value);
  const labels = isPassword ? ["=", '="', "='", " = ", ": "].map((sign) => name + sign) : [];
  return [{ name, value, labels }, ...found];
}

/** The secrets in the files that are the user's own. A value that a tracked file or a template gives too is public. */
export function dotenvSecrets(files: readonly string[], isTracked: (file: string) => boolean): Secret[] {
  const parsed = files.map((file) => ({
    isPublic: isTracked(file) || TEMPLATE.test(file),
    values: parseEnv(smallText(file) ?? ""),
  }));
  const known = new Set(parsed.flatMap(({ isPublic, values }) => (isPublic ? Object.values(values) : [])));
  return parsed.flatMap(({ values }) =>
    Object.entries(values).flatMap(([name, value]) => (!value || known.has(value) ? [] : secretsIn(name, value))),
  );
}
