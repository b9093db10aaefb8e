import type { Ending } from "../core/events.ts";
import type { Prompt } from "../core/messages.ts";
import { timeUp } from "../loop/budget.ts";
import type { Settings } from "../settings/index.ts";
import { anySignal } from "../util/async.ts";
import { messageOf } from "../util/errors.ts";
import type { JobEnvironment } from "./feature.ts";
import type { SessionFigures } from "./figures.ts";
import { elapsedSince, openJob } from "./job.ts";
import { failure, type JobResult, jobResult } from "./result.ts";
import type { CopyOrigin } from "./working-copy.ts";

/** For input that has to be waited for, which counts toward the time limit. */
export type PromptSource = (signal: AbortSignal) => Promise<Prompt | undefined>;

export interface TryOutcome {
  result: JobResult;
  /** Absent if no patch was wanted, or no file changed. */
  patch?: Uint8Array;
  figures?: SessionFigures;
}

/** One try at a prompt: copy, run, check and patch, within `settings.timeout`. Every failure is a result. */
export async function runTry(
  settings: Settings,
  prompt: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  origin?: CopyOrigin,
): Promise<TryOutcome> {
  const started = performance.now();
  const deadline = new AbortController();
  using _timer = setTimeout(() => deadline.abort(), settings.timeout);
  const signal = anySignal(environment.signal, deadline.signal);
  let outcome: TryOutcome | undefined;
  try {
    const given = typeof prompt === "function" ? await prompt(signal) : prompt;
    await using job = await openJob(settings, environment, { signal, origin });
    const result = await job.run(given, { elapsedMs: elapsedSince(started) });
    outcome = { result, patch: job.copy.patch?.length ? job.copy.patch : undefined, figures: job.figures() };
  } catch (error) {
    if (outcome) environment.notice({ level: "warning", message: `Could not clean up: ${messageOf(error)}` });
    const interruption: Ending = environment.signal?.aborted ? { stopReason: "aborted" } : timeUp(settings.timeout);
    outcome ??= { result: jobResult(signal.aborted ? interruption : failure(error), {}, environment.signal) };
  }
  return { ...outcome, result: { ...outcome.result, durationMs: elapsedSince(started) } };
}
