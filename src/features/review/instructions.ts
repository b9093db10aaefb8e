import { basename, dirname, join, relative } from "node:path";
import type { ProjectFiles } from "../../agent/instruction-files.ts";
import { InstructionLoader } from "../../agent/instructions.ts";
import { paragraphs } from "../../agent/system-prompt.ts";
import type { Notice } from "../../core/events.ts";
import type { Checkout } from "../../git/checkout.ts";
import { localWorkspace } from "../../workspace/local.ts";
import type { Base } from "./base.ts";
import type { Change } from "./change.ts";

/** The files of a commit, as if they were checked out at the root. */
async function filesAt(checkout: Checkout, { commit, env }: Base): Promise<ProjectFiles> {
  const paths = await checkout.records(["ls-tree", "-r", "-t", "-z", "--name-only", commit], { env });
  const byFolder = Map.groupBy(paths, (path) => join(checkout.root, dirname(path)));
  return {
    list: (folder) => byFolder.get(folder)?.map((path) => basename(path)) ?? [],
    async read(path) {
      const input = `${commit}:${relative(checkout.root, path)}\n`;
      const bytes = Buffer.from(await checkout.bytes(["cat-file", "--batch", "--follow-symlinks"], { env, input }));
      const start = bytes.indexOf("\n") + 1;
      if (!/^\w+ blob /.test(bytes.toString("latin1", 0, start))) throw new Error("It is no file of the base.");
      return new Blob([bytes.subarray(start, -1)]);
    },
  };
}

/**
 * The project's instructions for the folders that a change touches. They are taken from the base, since the change could
 * rewrite them to sway its own review.
 */
export async function baseInstructions(
  change: Change,
  checkout: Checkout,
  base: Base,
  notice: (notice: Notice) => void,
): Promise<string> {
  const { root, env } = checkout;
  const folders = change.files.flatMap(({ path }) =>
    path.split("/").map((_, depth, parts) => join(root, ...parts.slice(0, depth))),
  );
  const loader = new InstructionLoader(localWorkspace({ cwd: root, env }), await filesAt(checkout, base));
  const found = await loader.inFolders(folders);
  for (const { name, reason, problem } of found) {
    if (problem) notice({ level: "warning", message: `Left out ${name}. ${reason}` });
  }
  return paragraphs(...found.map(({ text }) => text));
}
