import { join } from "node:path";
import { foldersFromRepositoryRoot } from "../../util/folders.ts";
import { smallText } from "../../util/paths.ts";
import { decodeText } from "../../util/text.ts";
import type { WorkspaceRoot } from "../permissions/filesystem-policy.ts";
import { loginsInUrls, type Secret } from "../secrets/environment.ts";
import { redactRegistryConfig, registryConfigs } from "../secrets/registry-config.ts";

/** CI steps often append a token to one of these. */
const IN_PROJECT = [".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"];
/** Of the settings that commands do not get, some hold ordinary text, such as a key's alias. */
const LOGIN_NAME = /token|auth|password/i;
const REFERENCE = /\$\{?(?:env\.)?(\w+)/g;

export interface RegistryLogins {
  secrets: Secret[];
  /** The variables that the config files refer to. */
  variables: string[];
}

function loginsIn(text: string): string[] {
  const logins = loginsInUrls(text).filter((login) => !login.startsWith("$"));
  redactRegistryConfig(text, (name, value) => {
    if (LOGIN_NAME.test(name)) logins.push(value);
  });
  return logins;
}

/** What is committed is public, and a stranger's checkout must not choose text to hide from the model. */
async function uncommittedLogins(name: string, text: string, place: WorkspaceRoot): Promise<string[]> {
  const logins = loginsIn(text);
  if (logins.length === 0) return [];
  const { runGit } = await import("../../git/run.ts");
  const shown = await runGit(["cat-file", "blob", `HEAD:./${name}`], place).catch(() => undefined);
  const committed = shown ? decodeText(shown.stdout) : "";
  return logins.filter((login) => !committed.includes(login));
}

/** What the user's and the project's package managers log in with. */
export async function registryLogins(place: WorkspaceRoot): Promise<RegistryLogins> {
  const texts = registryConfigs(place.env).map(({ path }) => smallText(path) ?? "");
  const logins = texts.flatMap(loginsIn);
  for (const cwd of foldersFromRepositoryRoot(place.cwd)) {
    for (const name of IN_PROJECT) {
      const text = smallText(join(place.namespace?.root ?? "", cwd, name)) ?? "";
      texts.push(text);
      logins.push(...(await uncommittedLogins(name, text, { ...place, cwd })));
    }
  }
  return {
    secrets: logins.map((value) => ({ name: "registry", value })),
    variables: texts.flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, name]) => name ?? [])),
  };
}
