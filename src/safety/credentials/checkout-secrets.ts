import { relative, resolve } from "node:path";
import { credentialsOf, findRepository } from "../../git/repository.ts";
import { realPath } from "../../util/paths.ts";
import { decodeText } from "../../util/text.ts";
import type { WorkspaceRoot } from "../permissions/filesystem-policy.ts";
import { dotenvSecrets, findDotenvFiles } from "../secrets/dotenv.ts";
import type { Secret } from "../secrets/environment.ts";
import { allGitSettings } from "./git-token.ts";

/** If git cannot say, none is tracked, which masks more. */
async function trackedAmong(files: readonly string[], place: WorkspaceRoot): Promise<Set<string>> {
  const { runGit } = await import("../../git/run.ts");
  const listed = await runGit(["ls-tree", "-z", "--name-only", "HEAD", "--", ...files], place).catch(() => undefined);
  return new Set(listed && decodeText(listed.stdout).split("\0"));
}

async function dotenvSecretsBelow(folder: string, place: WorkspaceRoot): Promise<Secret[]> {
  const seen = (place.namespace?.root ?? "") + folder;
  const files = await findDotenvFiles(seen);
  if (dotenvSecrets(files, () => false).length === 0) return [];
  const name = (file: string): string => relative(seen, file);
  const tracked = await trackedAmong(files.map(name), { ...place, cwd: folder });
  return dotenvSecrets(files, (file) => tracked.has(name(file)));
}

/** The tokens in git's config, and the secrets in the workspace's untracked `.env` files. */
export async function checkoutSecrets(place: WorkspaceRoot): Promise<Secret[]> {
  const cwd = realPath(place.cwd);
  const repository = findRepository(cwd);
  const folders = [repository?.root ?? cwd, ...(place.addDirs ?? []).map((path) => realPath(resolve(cwd, path)))];
  const inFiles = await Promise.all(folders.map((folder) => dotenvSecretsBelow(folder, place)));
  const tokens = allGitSettings(repository, place.env).flatMap(credentialsOf);
  return [...tokens.map((value) => ({ name: "git", value })), ...inFiles.flat()];
}
