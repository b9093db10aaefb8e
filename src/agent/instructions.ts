import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import type { RunContext } from "../core/hooks.ts";
import { messageOf } from "../util/errors.ts";
import { userText } from "../util/files.ts";
import { foldersFromRepositoryRoot } from "../util/folders.ts";
import { formatBytes } from "../util/text.ts";
import { paragraphs } from "./system-prompt.ts";

const NAMES = ["AGENTS.md", "agents.md", "Agents.md", "CLAUDE.md"];
const MAX_BYTES = 128 * 1024;

/**
 * The project's notes for agents, from the repository's root down to the working directory. They are read through
 * the workspace, so a link to a credential file is refused as the `read` tool would refuse it.
 */
export async function projectInstructions(run: RunContext): Promise<string> {
  const { workspace } = run;
  const sections: string[] = [];
  for (const folder of foldersFromRepositoryRoot(workspace.cwd)) {
    const path = NAMES.map((name) => join(folder, name)).find((candidate) => existsSync(candidate));
    if (!path) continue;
    const name = relative(workspace.cwd, path);
    try {
      const file = await workspace.read(path);
      if (file.size > MAX_BYTES) throw new Error(`It is larger than ${formatBytes(MAX_BYTES)}.`);
      const text = userText(await file.bytes(), "It")
        .replaceAll("\r\n", "\n")
        .trim();
      if (text) sections.push(`# Project instructions (${name})\n${text}`);
    } catch (error) {
      run.notice("warning", `Left out ${name}. ${messageOf(error)}`);
    }
  }
  return paragraphs(...sections);
}
