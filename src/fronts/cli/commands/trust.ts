import { existsSync } from "node:fs";
import { join } from "node:path";
import { command, JSON_FLAG } from "../../../command/command.ts";
import { loadSettings } from "../../../settings/load.ts";
import { locateProject } from "../../../settings/project.ts";
import { toggle } from "../../../settings/setting.ts";
import { recordTrust, reviewTrust, revokeTrust } from "../../../settings/trust.ts";
import { foldersFromRepositoryRoot } from "../../../util/folders.ts";
import { listPaths } from "../../../util/paths.ts";

export const trustCommand = command({
  meta: { description: "Let this project's config, tasks, MCP servers and extensions load, as they are now" },
  example: "phi trust\nphi trust ../service --revoke",
  args: {
    dir: {
      type: "positional",
      description: "A folder in the project; the working directory by default",
      required: false,
    },
  },
  flags: { revoke: toggle({ help: "Take the trust back" }), ...JSON_FLAG },
  async run({
    args: { dir: folder = "." },
    data: {
      cli,
      flags: { revoke, json },
    },
  }): Promise<void> {
    const { cwd } = await loadSettings({ cwd: folder, isolated: true }, cli.environment());
    const project = locateProject(cwd, cli.env);
    const withTasks = foldersFromRepositoryRoot(cwd).findLast((each) => existsSync(join(each, ".phi/tasks")));
    const needsTrust = project.phiDir || project.mcpFile ? project.dir : withTasks;
    const dir = needsTrust ?? cwd;
    const report = (text: string, files: string[] = []): Promise<void> | undefined =>
      json ? cli.printJson({ dir, trusted: files.length > 0, files }) : cli.print(text);
    if (revoke) return report(revokeTrust(dir, cli.env) ? `${dir} is no longer trusted.` : `${dir} was not trusted.`);
    if (!needsTrust) return report(`${dir} has no config, tasks, MCP servers or extensions, so it needs no trust.`);

    const { contents } = reviewTrust(dir, cli.env);
    await recordTrust(dir, contents, cli.env);
    const files = Object.keys(contents);
    return report(`Trusted ${listPaths(files)} in ${dir}. A change needs trust again.`, files);
  },
});
