import type { Env } from "../../util/types.ts";

/** Whole words only, so that `TOKENIZERS_PARALLELISM` and `GIT_AUTHOR_NAME` pass. */
const SECRET_WORD = /(?:^|[_.-])(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIES?|JWT|DSN|WEBHOOK|BEARER)(?:$|[_.\d-])/i;
const SECRET_PART =
  /SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|(?:API|ACCESS|PRIVATE|SIGNING)KEY|TOKEN(?![A-Z])|._PWD$|^OTEL_.*HEADERS$/i;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/g;
/** Git refuses to start with only a part of its `GIT_CONFIG_COUNT` list. */
const GIT_SETTING = /^GIT_CONFIG_(?:COUNT|KEY_\d+|VALUE_\d+|PARAMETERS)$/;
const AUTHORIZATION = /(?:authorization|token|api-key): *(?:(?:basic|bearer|token) +)?([^\s'"]+)/gi;
/** A variable such as `SSH_AUTH_SOCK` says where a secret is; its value is none. */
const LOCATION = /(?:FILE|PATH|DIR|SOCK|CREDENTIALS|URL|URI)$/i;

/** Variables that choose a package registry. Without one, a package manager would quietly ask the public registry. */
const REGISTRY_ADDRESS =
  /^(?:GOPROXY|(?:PIP|UV)_\w*INDEX(?:_URL)?|CARGO_REGISTRIES_\w+_INDEX|.+[_:]REGISTRY(?:_SERVER)?)$/i;
const URL_LOGIN = /(?<=https?:\/\/)([^\s/"']+)@/g;

export interface Secret {
  /** Shown in the mask. */
  name: string;
  value: string;
  /** Texts after which the value is masked even if it is too short or too plain to be masked anywhere. */
  labels?: readonly string[];
}

export function words(list: string): string[] {
  return list.trim().split(/\s+/);
}

/** Whether a file of this name sets variables, as `.env` does. */
export function isDotenv(name: string): boolean {
  return /^\.env(?:$|[._-]|rc$)|\.env$|^\.dev\.vars$|^\.flaskenv$/.test(name);
}

/** Takes the user and password out of each URL, unless a variable supplies the secret. */
export function withoutLogins(text: string): string {
  return text.replace(URL_LOGIN, (login, given: string) => (/\$\{[^}]*\}$/.test(given) ? login : ""));
}

/** The password of each URL that has one, and otherwise the user, which is then a token. */
export function loginsInUrls(text: string): string[] {
  return [...text.matchAll(URL_LOGIN)].map(
    ([, login = ""]) => /^[^:]*:(.+)/.exec(login)?.[1] ?? login.replace(/:$/, ""),
  );
}

export function isSecretName(name: string): boolean {
  return SECRET_WORD.test(name) || SECRET_PART.test(name);
}

/** Passwords in URLs, and the values of authorization headers. */
export function credentialsIn(text: string): string[] {
  if (!text.includes(":")) return [];
  return [...text.matchAll(URL_PASSWORD), ...text.matchAll(AUTHORIZATION)].flatMap(([, value]) => value ?? []);
}

export interface FilteredEnv {
  /** What a child process may have. */
  env: Record<string, string>;
  /** The names that were left out, sorted. A registry's address counts, though it stays without its login. */
  withheld: string[];
  /** The secret values found, those of passed variables too. */
  secrets: Secret[];
}

/** Leaves out the variables that look like secrets, by name or by a password in the value, but for those in `pass`. */
export function filterEnv(whole: Env, pass: readonly string[] = [], secretNames: readonly string[] = []): FilteredEnv {
  const filtered: FilteredEnv = { env: {}, withheld: [], secrets: [] };
  for (const [name, value] of Object.entries(whole)) {
    if (value === undefined) continue;
    const isRegistry = REGISTRY_ADDRESS.test(name) && withoutLogins(value) !== value;
    const embedded = isRegistry ? loginsInUrls(value) : credentialsIn(value);
    const isSecret = secretNames.includes(name) || (value !== "" && isSecretName(name) && !GIT_SETTING.test(name));
    const named = isSecret && !isRegistry;
    const found = named && !(LOCATION.test(name) && /^(?:~?\/|\w+:\/\/[^/]*\/?$)/.test(value));
    for (const secret of found ? [value, ...embedded] : embedded) filtered.secrets.push({ name, value: secret });
    if ((named || embedded.length > 0) && !pass.includes(name)) filtered.withheld.push(name);
    else filtered.env[name] = value;
    if (isRegistry) filtered.env[name] ??= withoutLogins(value);
  }
  if (filtered.withheld.some((name) => GIT_SETTING.test(name))) {
    for (const name of Object.keys(filtered.env).filter((name) => GIT_SETTING.test(name))) {
      delete filtered.env[name];
      filtered.withheld.push(name);
    }
  }
  filtered.withheld.sort();
  return filtered;
}
