import * as z from "zod";
import { textBlock } from "../src/core/messages.ts";
import type { DisplayDetails } from "../src/core/tool.ts";
import type { JsonObject } from "../src/util/types.ts";
import { codeBeforePipe } from "../src/workspace/pipelines.ts";
import { builtInTool } from "./built-in.ts";
import { withAliases } from "./habits.ts";

const MAX_TIMEOUT_SECONDS = 3600;

/** Other agents take a timeout in milliseconds, or the shell's own arguments as a list. */
function repair(given: JsonObject): JsonObject {
  const args = withAliases(given, { command: ["cmd", "script"], timeout: ["timeout_seconds"] });
  const { command, timeout } = args;
  const [shell, flag, script, ...rest] = Array.isArray(command) ? (command as unknown[]) : [];
  if (shell === "bash" && (flag === "-c" || flag === "-lc") && rest.length === 0) args.command = script;
  if (Number(timeout) > MAX_TIMEOUT_SECONDS && Number(timeout) % 1000 === 0) args.timeout = Number(timeout) / 1000;
  return args;
}

export const bash = builtInTool({
  name: "bash",
  aliases: [
    "shell",
    "run_shell_command",
    "run_terminal_cmd",
    "run_command",
    "execute_command",
    "execute_bash",
    "exec_command",
  ],
  description:
    "Run a shell command and get its output and exit code. Each call is a new shell in the working directory, " +
    "with no stdin. Long output is cut and saved to a file. Start a server with `cmd >log 2>&1 &`.",
  input: () =>
    z.object({
      command: z.string().min(1),
      timeout: z.number().positive().max(MAX_TIMEOUT_SECONDS).default(120).describe("Seconds"),
    }),
  repair,
  access: ({ command }) => ({ kind: "command", command }),
  detail: ({ command }) => command,
  async run({ command, timeout }, context) {
    const { interrupted, notes, ...ran } = await context.workspace.exec({
      command,
      timeoutMs: timeout * 1000,
      signal: context.signal,
      onOutput: (text) => context.update(text),
    });
    const { output, exitCode = ran.exitCode } = codeBeforePipe(ran.output);
    const endings = {
      exit: `[Exit code ${exitCode}${exitCode === ran.exitCode ? "" : ", from before the pipe"}]`,
      abort: "[Cancelled]",
      timeout: `[Timed out after ${timeout}s. Raise timeout, or run the command in the background.]`,
    };
    const body = output === "" || output.endsWith("\n") ? output : `${output}\n`;
    return {
      content: [textBlock(body + [endings[interrupted ?? "exit"], ...(notes ?? [])].join("\n"))],
      isError: interrupted !== undefined,
      details: { exitCode } satisfies DisplayDetails,
    };
  },
});
