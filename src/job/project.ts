import { existsSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../core/errors.ts";
import { foldersFromRepositoryRoot, phiHome } from "../core/files.ts";
import type { JobHost } from "./host.ts";

/** The nearest folder, up to the repository's root, that has `.phi` or `.mcp.json`; else the working directory. */
export interface Project {
  dir: string;
  /** Its `.phi` folder, if that exists and may be loaded. */
  phiDir?: string;
  /** Its `.mcp.json`, if that exists and may be loaded. */
  mcpFile?: string;
}

export async function findProject(
  options: { cwd: string; isolated: boolean; trust: boolean },
  host: JobHost,
): Promise<Project> {
  const { cwd, isolated, trust } = options;
  if (isolated) return { dir: cwd };
  const existing = (path: string): string | undefined =>
    path !== phiHome(host.env) && existsSync(path) ? path : undefined;
  const project = foldersFromRepositoryRoot(cwd)
    .map((dir) => ({ dir, phiDir: existing(join(dir, ".phi")), mcpFile: existing(join(dir, ".mcp.json")) }))
    .findLast(({ phiDir, mcpFile }) => phiDir || mcpFile);
  if (!project || trust) return project ?? { dir: cwd };
  if (project.phiDir)
    throw new UsageError(`${project.phiDir} is not trusted. Pass --trust to load it, or --isolated to go without.`);
  host.notice({
    level: "warning",
    message: `Skipped ${project.mcpFile}, which is not trusted. Pass --trust to load it.`,
  });
  return { dir: project.dir };
}
