import { resolve } from "node:path";
import type { Cli } from "../../../command/cli.ts";
import { command } from "../../../command/command.ts";
import { deliverResult, jobRenderer } from "../../../command/job-output.ts";
import { type InputBlock, type Prompt, textBlock, userMessage } from "../../../core/messages.ts";
import { SETTINGS } from "../../../features/index.ts";
import { attachment, fileAttachments, MAX_INPUT_BYTES } from "../../../job/prompt.ts";
import { failure, jobResult } from "../../../job/result.ts";
import { runJob } from "../../../job/run-job.ts";
import type { Settings } from "../../../settings/index.ts";
import { hasTrait } from "../../../settings/setting.ts";
import { UsageError } from "../../../util/errors.ts";
import { userText } from "../../../util/files.ts";
import { readStdin } from "../stdin.ts";

export const runCommand = command({
  meta: { description: "Run one job. The answer goes to stdout, and the exit code says how it went" },
  example: `phi run "fix the failing test" --verify "npm test"\ngit diff | phi run "review this" --mode read-only`,
  args: {
    prompt: {
      type: "positional",
      description: "What to do, or /NAME and the arguments of a task. Standard input is added to it",
      required: false,
      variadic: true,
    },
  },
  flags: SETTINGS,
  async run({ args: { _: args }, data: { cli, flags } }) {
    // A dash stands for standard input only at either end; elsewhere it is text, as in "5 - 3".
    const text = args.filter((word, index) => word !== "-" || (index > 0 && index < args.length - 1));
    const task =
      flags.task || text[0]?.startsWith("/")
        ? await (await import("../../../features/tasks/requested.ts")).requestedTask(flags, text, cli.environment())
        : undefined;
    const settings = await cli.enterSettings(flags, cli.environment(), task?.settings);
    const environment = cli.environment({ renderer: jobRenderer(cli, settings) });
    const words = task?.prompt ?? text.join(" ").trim();
    const slashCommand = !task && words.startsWith("/") ? words : undefined;
    const { result } = await runJob(
      { ...settings, slashCommand },
      (signal) => gatherPrompt({ words, settings, cli, signal }),
      environment,
    );
    return deliverResult(cli, settings, result);
  },
  fail(error, { cli, flags }) {
    const result = flags.result && resolve(cli.cwd, flags.cwd ?? ".", flags.result);
    return deliverResult(cli, { json: flags.json, result }, jobResult(failure(error)));
  },
});

async function gatherPrompt(input: {
  words: string;
  settings: Settings;
  cli: Cli;
  signal: AbortSignal;
}): Promise<Prompt | undefined> {
  const { words, settings, cli, signal } = input;
  const blocks: InputBlock[] = await fileAttachments(settings.files, settings.cwd, signal);
  const optional = words !== "" || hasTrait("replacesPrompt", SETTINGS, settings);
  const piped = settings.noStdin
    ? new Uint8Array()
    : await readStdin(cli, { signal, maxBytes: MAX_INPUT_BYTES, optional });
  if (words && piped.length > 0) blocks.push(await attachment(piped, "stdin"));

  const task = words || userText(piped, "Standard input").trim();
  if (task) blocks.push(textBlock(task));
  if (blocks.length > 0) return userMessage(blocks);
  if (optional) return undefined;
  throw new UsageError('There is no prompt. Give one, as in phi run "fix the failing test", or pipe one in.');
}
