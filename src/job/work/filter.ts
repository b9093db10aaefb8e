import { join } from "node:path";
import type { Workspace } from "../../core/workspace.ts";
import { removeTree } from "../../util/remove.ts";

/** The command is the checkout's, as git-crypt's is, so it is confined. */
export async function filterInSandbox(
  workspace: Workspace,
  command: string,
  content: Uint8Array,
): Promise<Uint8Array | undefined> {
  const [input, output] = ["in", "out"].map((name) => join(workspace.tempDir(), `filter-${name}`)) as [string, string];
  try {
    await workspace.write(input, content);
    const { exitCode } = await workspace.exec({
      command: `(${command}) < ${Bun.$.escape(input)} > ${Bun.$.escape(output)}`,
      timeoutMs: 60_000,
    });
    return exitCode === 0 ? await (await workspace.read(output)).bytes() : undefined;
  } catch {
    return undefined;
  } finally {
    for (const file of [input, output]) removeTree(file);
  }
}
