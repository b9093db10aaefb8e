import { resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { userText } from "../../core/files.ts";
import { type InputBlock, type Prompt, textBlock, userMessage } from "../../core/messages.ts";
import { runJob } from "../../job/job.ts";
import { attachment, fileAttachments, MAX_INPUT_BYTES } from "../../job/prompt.ts";
import { failure, jobResult, verdictOf } from "../../job/result.ts";
import { SETTINGS, type Settings } from "../../job/settings/index.ts";
import type { Cli } from "../cli.ts";
import { command } from "../command.ts";
import { deliverResult, jobRenderer } from "../job-output.ts";
import { enterSettings } from "../settings.ts";
import { readStdin } from "../stdin.ts";

export const runCommand = command({
  description: "Run one job. The answer goes to stdout, and the exit code says how it went",
  example: `phi run "fix the failing test" --verify "npm test"\ngit diff | phi run "review this" --mode read-only`,
  arguments: [{ name: "PROMPT", help: "What to do. Standard input is added to it", optional: true, variadic: true }],
  flags: SETTINGS,
  async run({ cli, flags, args }) {
    const settings = await enterSettings(cli, flags);
    const host = cli.host({ renderer: jobRenderer(cli, settings) });
    const words = args
      .filter((word) => word !== "-")
      .join(" ")
      .trim();
    const result = await runJob(settings, (signal) => gatherPrompt({ words, settings, cli, signal }), host);
    return deliverResult(cli, settings, result);
  },
  fail(error, { cli, flags }) {
    const result = flags.result && resolve(cli.cwd, flags.cwd ?? ".", flags.result);
    return deliverResult(cli, { json: flags.json, result }, jobResult(verdictOf(failure(error))));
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
  const optional = words !== "" || settings.commands.length > 0;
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
