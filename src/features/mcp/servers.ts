import {
  type McpServerConfig,
  type McpServerEntries,
  type McpServerEntry,
  readMcpFile,
  resolveMcpServer,
} from "../../mcp/config.ts";
import type { Safety } from "../../safety/index.ts";
import { credentialsIn, isSecretName } from "../../safety/secrets/environment.ts";
import type { Settings } from "../../settings/index.ts";
import type { Project } from "../../settings/project.ts";
import type { Env } from "../../util/types.ts";

/**
 * Jobs that share their settings read each file once. Otherwise one job's model could write a command into the file,
 * and the next job would run it outside the sandbox.
 */
const filesRead = new WeakMap<Project, Map<string, Promise<McpServerEntries>>>();

/** Of namesakes, the one in an `--mcp` file wins, then the config's, then the one in the project's `.mcp.json`. */
export async function configuredMcpServers(settings: Settings, signal?: AbortSignal): Promise<McpServerEntries> {
  const { project, mcpServers, mcp } = settings;
  const read = (path: string): Promise<McpServerEntries> =>
    filesRead.getOrInsert(project, new Map()).getOrInsertComputed(path, () => readMcpFile(path, signal));
  const layers = [
    project.mcpFile ? await read(project.mcpFile) : {},
    mcpServers,
    ...(await Promise.all(mcp.map(read))),
  ];
  return Object.fromEntries(layers.flatMap((layer) => Object.entries(layer)));
}

function secretsOf(config: McpServerConfig): string[] {
  const named = "command" in config ? config.env : config.headers;
  const unnamed = "command" in config ? (config.args ?? []) : [config.url];
  return [
    ...unnamed.flatMap(credentialsIn),
    ...Object.entries(named ?? {}).flatMap(([name, value]) => [
      ...credentialsIn(`${name}: ${value}`),
      ...(isSecretName(name) && !value.startsWith("/") ? [value] : []),
    ]),
  ];
}

/** Resolves an entry, and has the secrets that it holds masked from here on. */
export function prepareMcpServer(
  name: string,
  entry: McpServerEntry,
  { env, safety }: { env: Env; safety: Safety },
): McpServerConfig {
  const config = resolveMcpServer(name, entry, env);
  for (const secret of secretsOf(config)) safety.addSecret(secret);
  return config;
}
