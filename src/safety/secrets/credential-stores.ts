import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { phiHome, userHome } from "../../util/folders.ts";
import { namesIn, smallText } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import { words } from "./environment.ts";
import { redactRegistryConfig, registryConfigs } from "./registry-config.ts";

const IN_HOME = `
  .ssh .gnupg .aws .azure .kube .docker .oci .phi .netrc .git-credentials .git-credential-cache .pgpass .my.cnf .pypirc
  .vault-token .s3cfg .boto .databrickscfg .password-store .terraformrc .terraform.d/credentials.tfrc.json
  .cargo/credentials .cargo/credentials.toml .gem/credentials .composer/auth.json .pulumi/credentials.json
  .m2/settings-security.xml .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface/token
  .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .pi/agent/auth.json
  .local/share/uv/credentials .local/share/keyrings .local/share/opencode/auth.json .mozilla .bash_history .zsh_history Library/Keychains
  Library/Cookies`;

const IN_CONFIG = `
  gh hub glab-cli gcloud git/credentials github-copilot op doctl rclone sops containers/auth.json composer/auth.json
  helm/registry pypoetry/auth.toml google-chrome chromium`;

const IN_SYSTEM = `
  /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/gitlab-runner /etc/buildkite-agent
  /run/secrets /var/run/secrets /kaniko/.docker`;

/** Variables that say where a credential is. */
const NAMED_BY = `
  GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE
  AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_CONFIG_DIR AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH
  KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR GNUPGHOME NETRC PGPASSFILE CREDENTIALS_DIRECTORY`;

function holdsCredential(file: string): boolean {
  const text = smallText(file) ?? "";
  return redactRegistryConfig(text) !== text;
}

/** A GitHub runner keeps its own keys two folders above its temporary one, and the scripts of steps inside that. */
function runnerFiles({ RUNNER_TEMP }: Env): string[] {
  if (!RUNNER_TEMP) return [];
  const runner = dirname(dirname(RUNNER_TEMP));
  const ofSteps = namesIn(RUNNER_TEMP).filter(
    (name) => /^[\da-f-]{36}(?:\.sh)?$/.test(name) && smallText(join(RUNNER_TEMP, name)),
  );
  return [
    ...[".credentials", ".credentials_rsaparams"].map((name) => join(runner, name)),
    ...["_runner_file_commands", ...ofSteps].map((name) => join(RUNNER_TEMP, name)),
  ];
}

/** The files and folders on this machine that hold credentials. Symlinks are not resolved. */
export function credentialStores(env: Env): string[] {
  const homes = [...new Set([userHome(env), homedir()])];
  const configs = [...homes.map((home) => join(home, ".config")), env.XDG_CONFIG_HOME ?? ""];
  const inEach = (folders: string[], names: string): string[] =>
    folders.filter((folder) => existsSync(folder)).flatMap((folder) => words(names).map((name) => `${folder}/${name}`));
  const stores = [
    ...inEach(homes, IN_HOME),
    ...inEach(configs, IN_CONFIG),
    ...inEach([env.CARGO_HOME ?? ""], "credentials credentials.toml"),
    ...words(IN_SYSTEM),
    ...words(NAMED_BY).flatMap((name) => env[name]?.split(":") ?? []),
    ...runnerFiles(env),
    ...registryConfigs(env)
      .map(({ path }) => path)
      .filter(holdsCredential),
  ];
  return [phiHome(env), ...stores.filter((path) => isAbsolute(path) && path !== "/dev/null" && existsSync(path))];
}
