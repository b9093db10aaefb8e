import * as z from "zod";
import { textBlock } from "../src/core/messages.ts";
import { defineTool, type DisplayDetails } from "../src/core/tool.ts";

const MAX_TIMEOUT_SECONDS = 3600;

export const bash = defineTool({
  name: "bash",
  description:
    "Run a shell command and get its output and exit code. Each call is a new shell in the working directory, " +
    "with no stdin or terminal. Long output is cut in the middle and saved to a file. " +
    "Start a server with `cmd >log 2>&1 &`; it lives until the run ends.",
  input: z.object({
    command: z.string().min(1),
    timeout: z.number().positive().max(MAX_TIMEOUT_SECONDS).default(120).describe("Seconds"),
  }),
  access: ({ command }) => ({ kind: "command", command }),
  detail: ({ command }) => command,
  async run({ command, timeout }, context) {
    const { exitCode, output, interrupted, notes } = await context.workspace.exec({
      command,
      timeoutMs: timeout * 1000,
      signal: context.signal,
      onOutput: (text) => context.update(text),
    });
    const endings = {
      exit: `[Exit code ${exitCode}]`,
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
