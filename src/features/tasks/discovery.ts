import { join } from "node:path";
import type { Settings } from "../../settings/index.ts";
import { foldersFromRepositoryRoot, phiHome, userHome } from "../../util/folders.ts";
import { namesIn } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import answer from "./bundled/answer.md" with { type: "file" };
import fix from "./bundled/fix.md" with { type: "file" };
import triage from "./bundled/triage.md" with { type: "file" };

export interface TaskLocation {
  name: string;
  path: string;
  /** The folder that holds its `.phi` or `.claude`, if it came with the checkout. */
  projectDir?: string;
  bundled?: true;
}

const BUNDLED = Object.entries({ answer, fix, triage }).map(([name, path]): TaskLocation => ({
  name,
  path,
  bundled: true,
}));

/** A file in a subfolder is `FOLDER:NAME`. */
function tasksIn(folder: string, projectDir?: string): TaskLocation[] {
  const entries = namesIn(folder).flatMap((name) => [
    name,
    ...namesIn(join(folder, name)).map((inner) => `${name}/${inner}`),
  ]);
  return entries
    .filter((entry) => /^[^\s.]\S*\.md$/i.test(entry))
    .map((entry) => ({ name: entry.slice(0, -3).replace("/", ":"), path: join(folder, entry), projectDir }));
}

/** One task for each name. The user's own come first, so that a checkout cannot put another in the place of one. */
export function listTasks({ cwd, isolated }: Pick<Settings, "cwd" | "isolated">, env: Env): TaskLocation[] {
  const inFolder = (dir: string): TaskLocation[] =>
    [".phi/tasks", ".claude/commands"].flatMap((folder) => tasksIn(join(dir, folder), dir));
  const own = [join(phiHome(env), "tasks"), join(userHome(env), ".claude/commands")];
  const found = isolated
    ? []
    : [...own.flatMap((folder) => tasksIn(folder)), ...foldersFromRepositoryRoot(cwd).toReversed().flatMap(inFolder)];
  const byName = new Map([...found, ...BUNDLED].toReversed().map((task) => [task.name, task]));
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}
