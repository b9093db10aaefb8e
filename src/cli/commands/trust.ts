import { locateProject } from "../../job/project.ts";
import { loadSettings } from "../../job/settings/load.ts";
import { toggle } from "../../job/settings/setting.ts";
import { recordTrust, reviewTrust, revokeTrust } from "../../job/trust.ts";
import { listPaths } from "../../workspace/paths.ts";
import { command, JSON_FLAG } from "../command.ts";

export const trustCommand = command({
  description: "Let this project's config, MCP servers and extensions load, as they are now",
  example: "phi trust\nphi trust ../service --revoke",
  arguments: [{ name: "DIR", help: "A folder in the project; the working directory by default", optional: true }],
  flags: { revoke: toggle({ help: "Take the trust back" }), ...JSON_FLAG },
  async run({ cli, flags: { revoke, json }, args: [folder = "."] }): Promise<void> {
    const { cwd } = await loadSettings({ cwd: folder, isolated: true }, cli.host());
    const { dir, phiDir, mcpFile } = locateProject(cwd, cli.env);
    const report = (text: string, files: string[] = []): Promise<void> | undefined =>
      json ? cli.printJson({ dir, trusted: files.length > 0, files }) : cli.print(text);
    if (revoke) return report(revokeTrust(dir, cli.env) ? `${dir} is no longer trusted.` : `${dir} was not trusted.`);
    if (!phiDir && !mcpFile) return report(`${dir} has no config, MCP servers or extensions, so it needs no trust.`);

    const { contents } = reviewTrust(dir, cli.env);
    await recordTrust(dir, contents, cli.env);
    const files = Object.keys(contents);
    return report(`Trusted ${listPaths(files)} in ${dir}. A change needs trust again.`, files);
  },
});
