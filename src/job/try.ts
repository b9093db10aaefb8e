import type { Ending } from "../core/events.ts";
import type { Prompt } from "../core/messages.ts";
import { timeUp } from "../loop/budget.ts";
import type { Settings } from "../settings/index.ts";
import { anySignal } from "../util/async.ts";
import { messageOf } from "../util/errors.ts";
import type { JobEnvironment } from "./feature.ts";
import type { SessionFigures } from "./figures.ts";
import { elapsedSince, type JobOptions, openJob } from "./job.ts";
import { failure, type JobResult, jobResult } from "./result.ts";

/** For input that has to be waited for, which counts toward the time limit. */
export type PromptSource = (signal: AbortSignal) => Promise<Prompt | undefined>;

export interface TryOutcome {
  result: JobResult;
  /** Absent if no patch was wanted, or no file changed. */
  patch?: Uint8Array;
  figures?: SessionFigures;
  /** For a job of several tries, those of each. */
  tries?: TryOutcome[];
}

export interface TimedWork {
  prompt: Prompt | undefined;
  /** Fires when the job is cancelled or out of time. */
  signal: AbortSignal;
  /** As `performance.now` had it. */
  started: number;
  /** Released once there is an outcome, which a failure to do so cannot spoil. */
  resources: AsyncDisposableStack;
}

/** Does some work within `settings.timeout`, and turns every failure into a result. */
export async function withinTimeout(
  { timeout }: Settings,
  prompt: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  work: (timed: TimedWork) => Promise<TryOutcome>,
): Promise<TryOutcome> {
  const started = performance.now();
  const deadline = new AbortController();
  using _timer = setTimeout(() => deadline.abort(), timeout);
  const signal = anySignal(environment.signal, deadline.signal);
  let outcome: TryOutcome | undefined;
  try {
    await using resources = new AsyncDisposableStack();
    outcome = await work({
      prompt: typeof prompt === "function" ? await prompt(signal) : prompt,
      signal,
      started,
      resources,
    });
  } catch (error) {
    if (outcome) environment.notice({ level: "warning", message: `Could not clean up: ${messageOf(error)}` });
    const interruption: Ending = environment.signal?.aborted ? { stopReason: "aborted" } : timeUp(timeout);
    outcome ??= { result: jobResult(signal.aborted ? interruption : failure(error), {}, environment.signal) };
  }
  return { ...outcome, result: { ...outcome.result, durationMs: outcome.result.durationMs || elapsedSince(started) } };
}

/** One try at a prompt: copy, run, check and patch. */
export function runTry(
  settings: Settings,
  given: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  options: Omit<JobOptions, "signal"> = {},
): Promise<TryOutcome> {
  return withinTimeout(settings, given, environment, async ({ prompt, signal, started, resources }) => {
    const job = resources.use(await openJob(settings, environment, { ...options, signal }));
    const result = await job.run(prompt, { elapsedMs: elapsedSince(started) });
    const { patch } = job.copy.work ?? {};
    return { result, patch: patch?.length ? patch : undefined, figures: job.figures() };
  });
}
