import { existsSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../util/errors.ts";
import { foldersFromRepositoryRoot, phiHome } from "../util/folders.ts";
import { listPaths, namesIn, realPath } from "../util/paths.ts";
import type { Env } from "../util/types.ts";
import type { SettingsSource } from "./index.ts";

/** The nearest folder, up to the repository's root, that has something to load; else the working directory. */
export interface Project {
  dir: string;
  /** Its `.phi` folder, if that holds config or extensions and may be loaded. */
  phiDir?: string;
  /** Its `.mcp.json`, if that exists and may be loaded. */
  mcpFile?: string;
}

function isLoadable(phiDir: string, env: Env): boolean {
  if (!existsSync(phiDir) || realPath(phiDir) === realPath(phiHome(env))) return false;
  const hasConfig = ["config.yaml", "config.yml"].some((name) => existsSync(join(phiDir, name)));
  return hasConfig || namesIn(join(phiDir, "extensions")).some((name) => name !== ".gitkeep");
}

/** All that the project offers, trusted or not. */
export function locateProject(cwd: string, env: Env): Project {
  const candidates = foldersFromRepositoryRoot(cwd).map((dir) => ({
    dir,
    phiDir: isLoadable(join(dir, ".phi"), env) ? join(dir, ".phi") : undefined,
    mcpFile: existsSync(join(dir, ".mcp.json")) ? join(dir, ".mcp.json") : undefined,
  }));
  return candidates.findLast(({ phiDir, mcpFile }) => phiDir || mcpFile) ?? { dir: cwd };
}

/** What of the project may be loaded. A person is asked about the rest. */
export async function findProject(
  options: { cwd: string; isolated: boolean; trust: boolean },
  source: SettingsSource,
): Promise<Project> {
  const { env, person, signal } = source;
  if (options.isolated) return { dir: options.cwd };
  const project = locateProject(options.cwd, env);
  const { dir } = project;
  if (options.trust || !(project.phiDir || project.mcpFile)) return project;

  const { recordTrust, reviewTrust } = await import("./trust.ts");
  const { contents, known, changed } = reviewTrust(dir, env);
  const phiDir = changed.some((name) => name.startsWith(".phi/")) || !known ? project.phiDir : undefined;
  const mcpFile = changed.includes(".mcp.json") || !known ? project.mcpFile : undefined;
  if (!phiDir && !mcpFile) return project;

  const question = {
    title: known ? "Trust this project's changes?" : "Trust this project?",
    message: `${listPaths(changed)} in ${dir} can run programs as you and choose where your API key is sent.`,
    yes: "Trust",
    no: "Go without",
    danger: true,
  };
  if (await person?.confirm(question, signal)) {
    await recordTrust(dir, contents, env);
    return project;
  }
  const why = known ? `has changed since you trusted it (${listPaths(changed)})` : "is not trusted";
  if (phiDir && !person) {
    throw new UsageError(
      `${phiDir} ${why}. Read it and run phi trust, or pass --trust to load it or --isolated to go without.`,
    );
  }
  for (const path of [phiDir, mcpFile]) {
    if (path) {
      source.notice({ level: "warning", message: `Skipped ${path}, which ${why}. Run phi trust, or pass --trust.` });
    }
  }
  return { dir, phiDir: phiDir ? undefined : project.phiDir, mcpFile: mcpFile ? undefined : project.mcpFile };
}
