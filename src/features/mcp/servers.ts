import { basename, dirname, relative } from "node:path";
import type { McpServerEntries, McpServerEntry } from "../../mcp/config.ts";
import type { Settings } from "../../settings/index.ts";
import type { Project } from "../../settings/project.ts";
import { foldersFromRepositoryRoot } from "../../util/folders.ts";

export interface ConfiguredServer extends McpServerEntry {
  /** What `${workspaceFolder}` stands for, as a path from the job's directory, so that it is right in a copy too. */
  workspaceFolder?: string;
}

export type ConfiguredServers = Readonly<Record<string, ConfiguredServer>>;

/**
 * Jobs that share their settings read each file once. Otherwise one job's model could write a command into the file,
 * and the next job would run it outside the sandbox.
 */
const filesRead = new WeakMap<Project, Map<string, Promise<McpServerEntries>>>();

/** The project that a file such as `.vscode/mcp.json` belongs to. A file from elsewhere serves the job's directory. */
function workspaceFolderOf(path: string, cwd: string): string {
  const folder = basename(dirname(path)).startsWith(".") ? dirname(dirname(path)) : dirname(path);
  return foldersFromRepositoryRoot(cwd).includes(folder) ? relative(cwd, folder) : "";
}

/** Of namesakes, the one in an `--mcp` file wins, then the config's, then the one in the project's `.mcp.json`. */
export async function configuredMcpServers(settings: Settings, signal?: AbortSignal): Promise<ConfiguredServers> {
  const { project, mcpServers, mcp, cwd } = settings;
  async function read(path: string): Promise<[string, ConfiguredServer][]> {
    const { readMcpFile } = await import("./server-file.ts");
    const files = filesRead.getOrInsert(project, new Map());
    const entries = await files.getOrInsertComputed(path, () => readMcpFile(path, signal));
    const workspaceFolder = workspaceFolderOf(path, cwd);
    return Object.entries(entries).map(([name, entry]) => [name, { ...entry, workspaceFolder }]);
  }
  return Object.fromEntries([
    ...(project.mcpFile ? await read(project.mcpFile) : []),
    ...Object.entries(mcpServers),
    ...(await Promise.all(mcp.map(read))).flat(),
  ]);
}
