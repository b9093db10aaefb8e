import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { userHome } from "../../util/folders.ts";
import type { Env } from "../../util/types.ts";
import { isSecretName, withoutLogins, words } from "./environment.ts";

const IN_HOME = `
  .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .mambarc .cargo/config.toml .cargo/config .m2/settings.xml
  .gradle/gradle.properties .bundle/config .gemrc .nuget/NuGet/NuGet.Config Library/Preferences/pnpm/rc`;

/** By the variable that names their folder. */
const IN_FOLDERS = {
  XDG_CONFIG_HOME: ".npmrc .bunfig.toml pnpm/rc pip/pip.conf uv/uv.toml pypoetry/config.toml go/env mise/config.toml",
  CARGO_HOME: "config.toml config",
  GRADLE_USER_HOME: "gradle.properties",
};

const NAMED_BY = "NPM_CONFIG_USERCONFIG npm_config_userconfig PIP_CONFIG_FILE UV_CONFIG_FILE CONDARC GOENV";

/** A name and its value, in INI, TOML, YAML or Java's properties. In an inline table, the value is quoted. */
const ASSIGNMENT = /(?<![\w.-])([\w.-]+)(["']?[ \t]*(?:=|:[ \t]|[ \t](?="))[ \t]*)(?=("[^"\n]*"|'[^'\n]*'|[^\r\n]*))/g;
const XML_VALUES = [/<([\w.-]+)>([^<]+)(?=<\/)/g, /key="([^"]*)"\s+value="([^"]*)(?=")/g];
/** Such settings say how to log in, or where the secret is. */
const ABOUT_SECRET = /(?:type|providers?|file|path|helper|always.?auth)$/i;
/** Bundler names a server's login after its host. */
const BUNDLER_LOGIN = /^BUNDLE_(?!MIRROR|BUILD|GEM__|LOCAL)\w+__/;
const NO_SECRET = /^["']?(?:true|false|\$\{[\w.]+\??(?::?-)?\}|\$\w+|)["']?$/;

/** A package manager's own config, which builds need for its registries and mirrors, and which may hold a login too. */
export interface RegistryConfig {
  path: string;
  /** The variable by which programs find it: that of the file itself, or of a folder above it. */
  variable: string;
}

export function registryConfigs(env: Env): RegistryConfig[] {
  const inside = (variable: string, folder: string | undefined, names: string): RegistryConfig[] =>
    folder && existsSync(folder) ? words(names).map((name) => ({ path: join(folder, name), variable })) : [];
  return [
    ...inside("HOME", userHome(env), IN_HOME),
    ...inside("HOME", join(userHome(env), ".config"), IN_FOLDERS.XDG_CONFIG_HOME),
    ...Object.entries(IN_FOLDERS).flatMap(([variable, names]) => inside(variable, env[variable], names)),
    ...words(NAMED_BY).map((variable) => ({ path: env[variable] ?? "", variable })),
  ].filter(({ path }) => isAbsolute(path) && existsSync(path));
}

function isLogin(name: string, value: string): boolean {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1_$2");
  const isSecret = (isSecretName(spaced) && !ABOUT_SECRET.test(name)) || BUNDLER_LOGIN.test(name);
  return isSecret && !NO_SECRET.test(value.trim());
}

/**
 * The config with its addresses and without its secrets. A reference such as `${NPM_TOKEN}` is no secret, and stays.
 * `onSetting` gets each setting that loses its value.
 */
export function redactRegistryConfig(text: string, onSetting?: (name: string, value: string) => void): string {
  let redacted = withoutLogins(text);
  if (/^\s*</.test(text)) {
    for (const pattern of XML_VALUES) {
      redacted = redacted.replace(pattern, (whole, name: string, value: string) => {
        if (!isLogin(name, value)) return whole;
        onSetting?.(name, value);
        return whole.slice(0, -value.length);
      });
    }
    return redacted.replace(/(<name>[^<]*(?:token|authorization)[^<]*<\/name>\s*<value>)(?!\$\{)[^<]*/gi, "$1");
  }
  for (const { 0: head, 1: name = "", 3: value = "", index } of [...redacted.matchAll(ASSIGNMENT)].toReversed()) {
    if (!isLogin(name, value)) continue;
    onSetting?.(name, value.trim().replace(/^(["'])(.*)\1$/, "$2"));
    const start = index + head.length;
    const rest = redacted.slice(start).replace(/^(?:"[^"\n]*"|'[^'\n]*'|[^\r\n]*)/, /^["']/.test(value) ? '""' : "");
    redacted = redacted.slice(0, start) + rest;
  }
  return redacted;
}
