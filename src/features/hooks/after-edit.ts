import { resolve } from "node:path";
import type { Hooks, RunContext } from "../../core/hooks.ts";
import { textBlock } from "../../core/messages.ts";
import { messageOf } from "../../util/errors.ts";
import { formatDuration, oneLine } from "../../util/text.ts";

const TIMEOUT_MS = 120_000;

function hashOf(path: string, { workspace }: RunContext): Promise<unknown> {
  return workspace.read(path).then(
    async (file) => Bun.hash(await file.arrayBuffer()),
    () => undefined,
  );
}

/** What the model is to be told, if the command fails. It runs with the job's own rights, whatever the edit was granted. */
async function failureOf(command: string, path: string, run: RunContext): Promise<string | undefined> {
  const hook = `The afterEdit hook \`${oneLine(command, 200)}\``;
  const { workspace, signal } = run;
  const env = { PHI_FILE: resolve(workspace.cwd, path) };
  try {
    const {
      exitCode,
      output,
      interrupted,
      notes = [],
    } = await workspace.exec({ command, env, timeoutMs: TIMEOUT_MS, signal });
    if (exitCode === 0) return undefined;
    const how =
      interrupted === "timeout"
        ? `was stopped after ${formatDuration(TIMEOUT_MS)}`
        : `failed with exit code ${exitCode}`;
    return [`${hook} ${how}. The edit itself was made.`, output.trimEnd(), ...notes].filter(Boolean).join("\n");
  } catch (error) {
    const problem = `${hook} could not run. ${messageOf(error)}`;
    run.notice("warning", problem);
    return problem;
  }
}

/** Runs the commands, in order, after each call that wrote a file. */
export function afterEditHooks(commands: readonly string[]): Hooks {
  return {
    subAgents: true,
    async afterTool({ tool, input, result }, run) {
      const access = tool.access?.(input);
      if (access?.kind !== "write" || result.isError) return undefined;
      const { path } = access;
      const written = await hashOf(path, run);
      const notes: string[] = [];
      for (const command of commands) {
        const failure = run.signal.aborted ? undefined : await failureOf(command, path, run);
        if (failure) notes.push(failure);
      }
      // Or the model's next edit would look for text that a formatter has changed.
      if ((await hashOf(path, run)) !== written) {
        notes.push(`An afterEdit hook changed ${path}. Read it before you edit it again.`);
      }
      return notes.length > 0
        ? { ...result, content: [...result.content, textBlock(`\n${notes.join("\n\n")}`)] }
        : undefined;
    },
  };
}
