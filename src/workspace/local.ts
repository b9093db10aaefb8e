import { mkdtempSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Workspace } from "../core/workspace.ts";
import { tempRoot } from "../util/folders.ts";
import { removeTree } from "../util/remove.ts";
import type { Env } from "../util/types.ts";
import type { MountNamespace } from "./namespace.ts";
import type { Shell } from "./process.ts";

export interface LocalWorkspaceOptions {
  cwd: string;
  env: Env;
  /** Another workspace's temporary folder, to use and leave in place. */
  tempDir?: string;
  namespace?: MountNamespace;
}

/** This machine's files and shell, with no sandbox. Each part is loaded when it is first used. */
export function localWorkspace(options: LocalWorkspaceOptions): Workspace {
  const { env, namespace } = options;
  const root = namespace?.root;
  const cwd = resolve(options.cwd);
  let shell: Promise<Shell> | undefined;
  let temp: string | undefined;

  const tempDir = (): string => options.tempDir ?? (temp ??= realpathSync(mkdtempSync(join(tempRoot(env), "phi-"))));
  const endProcesses = async (): Promise<void> => (await shell)?.endProcesses();

  return {
    cwd,
    env,
    tempDir,
    endProcesses,
    read: async (path) => (await import("./files.ts")).openFile(cwd, path, root),
    write: async (path, content) => (await import("./files.ts")).writeFile(cwd, path, content, { root }),
    search: async (request) => (await import("./ripgrep.ts")).ripgrep(request, { cwd, env, namespace }),
    async exec(request) {
      shell ??= import("./process.ts").then(({ Shell }) => new Shell({ cwd, env, tempDir, namespace }));
      return (await shell).exec(request);
    },
    async dispose() {
      await endProcesses();
      if (temp) removeTree(temp);
      temp = undefined;
    },
  };
}
