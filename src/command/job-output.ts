import type { Renderer } from "../core/events.ts";
import { type JobResult, withLateFailure } from "../job/result.ts";
import { isLive } from "../render/colors.ts";
import { inertJson } from "../render/escape.ts";
import { jsonRenderer } from "../render/json.ts";
import { terminalRenderer } from "../render/terminal.ts";
import type { Settings } from "../settings/index.ts";
import { messageOf } from "../util/errors.ts";
import type { Cli } from "./cli.ts";
import { checkOutputFile } from "./output-file.ts";

export type OutputSettings = Partial<Pick<Settings, "json" | "noDeltas" | "quiet" | "race" | "result" | "schema">>;

/** Ends after which the model's last words are still its answer. */
const ANSWERED = new Set(["length", "verifyFailed", "blocked"]);

export function jobRenderer(cli: Cli, { json, noDeltas, quiet, race }: OutputSettings): Renderer {
  // Racing tries would write through each other, so each gets a line when it starts and ends, and no more.
  if (!json && !quiet && !race) return terminalRenderer({ output: cli.stderr, env: cli.env, omitAnswer: true });
  const events = json ? jsonRenderer({ output: cli.stdout, deltas: !noDeltas }) : undefined;
  return {
    onEvent(event) {
      if (event.type === "notice" && event.level !== "info") cli.notice(event);
      return events?.onEvent(event);
    },
  };
}

/** Prints how a job ended and writes `--result`. Returns the exit code. */
export async function deliverResult(cli: Cli, settings: OutputSettings, result: JobResult): Promise<number> {
  const delivered = settings.result ? await saveResult(settings.result, result) : result;
  const { stopReason, text, denied, error } = delivered;
  for (const { tool, target, flag } of denied) {
    cli.log.warn(`Denied ${tool}${target ? ` ${target}` : ""}. To allow it, pass ${flag}`);
  }
  if (error && !(stopReason === "aborted" && cli.stdout.broken)) cli.log.error(error.message);
  await cli.stderr.flush();

  const alreadyShown =
    !settings.quiet && !settings.race && !settings.schema && cli.stdout.isTTY && isLive(cli.stderr, cli.env);
  const answered = result.outcome === "completed" || ANSWERED.has(stopReason);
  if (settings.json) await cli.stdout.write(`${inertJson(delivered)}\n`);
  else if (text && answered && !alreadyShown) {
    await (settings.schema ? cli.stdout.write(`${inertJson(delivered.output)}\n`) : cli.print(text));
  }
  return delivered.exitCode;
}

async function saveResult(path: string, result: JobResult): Promise<JobResult> {
  try {
    checkOutputFile(path);
    await (await import("../workspace/files.ts")).writeFile("/", path, `${inertJson(result)}\n`);
    return result;
  } catch (error) {
    return withLateFailure(result, { kind: "output", message: messageOf(error) });
  }
}
