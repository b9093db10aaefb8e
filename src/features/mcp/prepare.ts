import { basename, resolve, sep } from "node:path";
import { parseEnv } from "node:util";
import type { McpServerConfig, OAuthSettings } from "../../mcp/config.ts";
import type { Safety } from "../../safety/index.ts";
import { credentialsIn, isSecretName } from "../../safety/secrets/environment.ts";
import { UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { userHome } from "../../util/folders.ts";
import type { Env } from "../../util/types.ts";
import { expandVariables } from "../../util/variables.ts";
import type { OAuthTarget } from "./oauth/logins.ts";
import type { ConfiguredServer } from "./servers.ts";

/** phi's `${NAME}`, with its escape, or an editor's `${env:NAME}`. */
const VARIABLE = /\$?\$\{(?:(env|config|command|input):(?!-))?([^{}]*)\}/g;

/** A server with every variable filled in. */
export type ResolvedServer = McpServerConfig & { oauth?: OAuthSettings };

function expander(name: string, env: Env, workspaceFolder: string): (text: string) => string {
  const ofEditors = new Map(
    Object.entries({
      ...{ workspaceFolder, workspaceRoot: workspaceFolder, workspaceFolderBasename: basename(workspaceFolder) },
      ...{ userHome: userHome(env), pathSeparator: sep, "/": sep },
    }),
  );
  return (text) =>
    text.replace(VARIABLE, (whole: string, kind: string | undefined, key: string) => {
      if (whole.startsWith("$$")) return whole.slice(1);
      // Editors read a variable that is not set as empty.
      if (kind === "env") return expandVariables(`\${${key.includes(":-") ? key : `${key}:-`}}`, env, name);
      if (kind) throw new UsageError(`MCP server ${name} uses ${whole}, which only an editor can fill in.`);
      return ofEditors.get(key) ?? expandVariables(whole, env, `MCP server ${name}`);
    });
}

/** Throws a `UsageError` for a variable that is not set. `cwd` is the job's directory. */
export function resolveMcpServer(
  name: string,
  entry: ConfiguredServer,
  { env, cwd }: { env: Env; cwd: string },
): ResolvedServer {
  const {
    type,
    command,
    args,
    envFile,
    url = "",
    oauth,
    timeoutMs,
    startupTimeoutMs,
    required,
    includeTools,
    excludeTools,
  } = entry;
  const workspaceFolder = resolve(cwd, entry.workspaceFolder ?? "");
  const expand = expander(name, env, workspaceFolder);
  const path = (text: string): string => expand(text.replace(/^~(?=\/|$)/, "${userHome}"));
  // Gemini CLI's form, `$NAME`. Anything else with a dollar sign may well be a password.
  const braced = (text: string): string =>
    text.replace(/(?<=^|\s)\$([A-Z_][A-Z\d_]*)$/, (whole: string, key: string) => (env[key] ? `\${${key}}` : whole));
  const expandValues = <Values extends object>(values: Values | undefined): Values =>
    Object.fromEntries(
      Object.entries(values ?? {}).map(([key, value]) => [
        key,
        typeof value === "string" ? expand(braced(value)) : value,
      ]),
    ) as Values;

  const options = { name, timeoutMs, startupTimeoutMs, required, includeTools, excludeTools };
  if (!command) {
    return { ...options, type, url: expand(url), headers: expandValues(entry.headers), oauth: expandValues(oauth) };
  }
  const fromFile = envFile ? parseEnv(readUserText(resolve(workspaceFolder, path(envFile)))) : {};
  return {
    ...options,
    command: path(command),
    args: args?.map(expand),
    env: { ...(fromFile as Record<string, string>), ...expandValues(entry.env) },
    cwd: entry.cwd && path(entry.cwd),
  };
}

function secretsOf(server: ResolvedServer): string[] {
  const named = "command" in server ? server.env : server.headers;
  const unnamed = "command" in server ? (server.args ?? []) : [server.url];
  return [
    ...[server.oauth?.clientSecret, server.oauth?.privateKey].flatMap((secret) => secret || []),
    ...unnamed.flatMap(credentialsIn),
    ...Object.entries(named ?? {}).flatMap(([name, value]) => [
      ...credentialsIn(`${name}: ${value}`),
      ...(isSecretName(name) && !value.startsWith("/") ? [value] : []),
    ]),
  ];
}

/** Nothing for a server that is a program, or that is given its credential in a header. */
export function oauthTarget(
  server: ResolvedServer,
  { env, safety }: { env: Env; safety: Safety },
): OAuthTarget | undefined {
  if (!("url" in server) || Object.keys(server.headers ?? {}).some((name) => /^authorization$/i.test(name))) {
    return undefined;
  }
  const { name, url, oauth = {} } = server;
  return { name, url, oauth, env, onSecret: (secret) => safety.addSecret(secret) };
}

/** Resolves an entry, gives it its login, and has the secrets that it holds masked from here on. */
export async function prepareMcpServer(
  name: string,
  entry: ConfiguredServer,
  job: { env: Env; safety: Safety },
): Promise<ResolvedServer> {
  const server = resolveMcpServer(name, entry, { env: job.env, cwd: job.safety.workspace.cwd });
  for (const secret of secretsOf(server)) job.safety.addSecret(secret);
  const target = oauthTarget(server, job);
  return target ? { ...server, authorize: (await import("./oauth/authorizer.ts")).authorizer(target) } : server;
}
