import pLimit, { type LimitFunction } from "p-limit";
import type { Ending } from "../../core/events.ts";
import type { Prompt } from "../../core/messages.ts";
import { addSpend, noSpend, type Spend } from "../../core/usage.ts";
import type { Settings } from "../../settings/index.ts";
import { anySignal } from "../../util/async.ts";
import { formatCost, oneLine } from "../../util/text.ts";
import type { JobContext, JobEnvironment, TryRole } from "../feature.ts";
import { elapsedSince } from "../job.ts";
import { type JobResult, jobResult, type TrySummary, verdictOf } from "../result.ts";
import { runTry, type TryOutcome } from "../try.ts";
import type { CopyOrigin } from "../working-copy.ts";
import { shareOf } from "./shares.ts";

/** Failures that say nothing of the model's work, and that another try would meet too or pay to avoid. */
const ENDS_JOB = {
  exitCodes: new Set([2, 75]),
  errorKinds: new Set(["auth", "quota", "tls", "unreachable", "budget"]),
};

export interface LadderSetup {
  settings: Settings;
  environment: JobEnvironment;
  prompt: Prompt | undefined;
  origin?: CopyOrigin;
  started: number;
  base: JobContext;
  /** Whether racing tries share ports, so that only one may run a command at a time. */
  takesTurns: boolean;
}

interface Try {
  /** From 1. */
  number: number;
  model?: string;
  cancel: AbortController;
  ended?: Promise<void>;
  outcome?: TryOutcome;
}

function endsJob({ exitCode, error }: JobResult): boolean {
  return ENDS_JOB.exitCodes.has(exitCode) || ENDS_JOB.errorKinds.has(error?.kind ?? "");
}

function summaryOf({ model }: Try, { exitCode, stopReason, cost, sessionId, patch }: JobResult): TrySummary {
  return { model, exitCode, stopReason, cost, sessionId, patch };
}

/** Runs tries, the cheap ones first, until one passes. */
export class Ladder {
  readonly #setup: LadderSetup;
  readonly #tries: Try[] = [];
  readonly #commandQueue?: LimitFunction;
  #winner?: Try;
  #planned = 0;

  constructor(setup: LadderSetup) {
    this.#setup = setup;
    this.#commandQueue = setup.takesTurns ? pLimit(1) : undefined;
  }

  get hasWinner(): boolean {
    return this.#winner !== undefined;
  }

  get outcomes(): TryOutcome[] {
    return this.#tries.flatMap(({ outcome }) => outcome ?? []);
  }

  async climb(models: readonly Settings[]): Promise<TryOutcome> {
    const { settings, environment, started } = this.#setup;
    const [perRound, roundsEach] = settings.race ? [settings.tries, 1] : [1, settings.tries];
    const rounds = models.flatMap((model) => Array.from({ length: roundsEach }, () => model));
    this.#planned = rounds.length * perRound;
    for (const [index, model] of rounds.entries()) {
      if (environment.signal?.aborted) break;
      const left = { triesLeft: this.#planned - this.#tries.length, roundsLeft: rounds.length - index };
      const share = shareOf(settings, { ...this.#spent(), ...left, elapsedMs: elapsedSince(started) });
      if ("stopReason" in share) return this.#outcome(share);
      await Promise.all(Array.from({ length: perRound }, () => this.#start({ ...model, ...share })));
      if (this.#winner || this.#results().some(endsJob)) break;
    }
    return this.#outcome();
  }

  #start(settings: Settings): Promise<void> {
    const { prompt, origin, environment } = this.#setup;
    const own: Try = { number: this.#tries.length + 1, model: settings.model, cancel: new AbortController() };
    this.#tries.push(own);
    const title = `Try ${own.number} of ${this.#planned}`;
    environment.notice({ level: "info", message: `${title}, with ${own.model}` });
    const run = async (): Promise<void> => {
      own.outcome = await runTry(settings, prompt, this.#environmentOf(own), { origin, role: this.#roleOf(own) });
      const { exitCode, cost, error, outcome } = own.outcome.result;
      const verdict =
        exitCode === 0 ? "passed" : outcome === "cancelled" ? "was cancelled" : `failed with exit ${exitCode}`;
      const reason = outcome !== "cancelled" && error ? ` ${oneLine(error.message, 200)}` : "";
      environment.notice({ level: "info", message: `${title} ${verdict}, for ${formatCost(cost)}.${reason}` });
    };
    return (own.ended = run());
  }

  #environmentOf({ number, cancel }: Try): JobEnvironment {
    const { environment } = this.#setup;
    const { renderer } = environment;
    return {
      ...environment,
      signal: anySignal(environment.signal, cancel.signal),
      renderer: renderer && {
        onEvent: (event) => renderer.onEvent({ ...event, try: number }),
        onRunEnd: (summary) => renderer.onRunEnd?.(summary),
      },
    };
  }

  #roleOf(own: Try): TryRole {
    return {
      number: own.number,
      base: this.#setup.base,
      commandQueue: this.#commandQueue,
      summaries: (result) =>
        this.#tries.flatMap((each) => {
          const ended = each === own ? result : each.outcome?.result;
          return ended ? summaryOf(each, ended) : [];
        }),
      settle: async ({ exitCode }) => {
        if (exitCode !== 0 || this.#winner) return false;
        this.#winner = own;
        const others = this.#tries.filter((each) => each !== own);
        for (const { cancel } of others) cancel.abort();
        for (const { ended } of others) await ended;
        return true;
      },
    };
  }

  #results(): JobResult[] {
    return this.outcomes.map(({ result }) => result);
  }

  #spent(): Spend & { turns: number } {
    const results = this.#results();
    const spend = results.reduce<Spend>((sum, result) => addSpend(sum, result), noSpend());
    return { ...spend, turns: results.reduce((sum, { turns }) => sum + turns, 0) };
  }

  /** That of the try which decided the job, with what all have spent. `ending` is why no further one started. */
  #outcome(ending?: Ending): TryOutcome {
    const { signal } = this.#setup.environment;
    const deciding = this.#winner ?? this.#tries.find(({ outcome }) => endsJob(outcome!.result)) ?? this.#tries.at(-1);
    const { result = jobResult({ stopReason: "aborted" }), ...rest } = deciding?.outcome ?? {};
    const interruption: Ending | undefined = !this.#winner && signal?.aborted ? { stopReason: "aborted" } : ending;
    const tries = this.#tries.map((each) => summaryOf(each, each.outcome!.result));
    const whole = {
      ...result,
      ...(interruption && verdictOf(interruption, signal)),
      ...this.#spent(),
      tries,
      durationMs: elapsedSince(this.#setup.started),
    };
    if (this.#winner) return { ...rest, result: whole };
    return {
      result: { ...whole, changed: [], patch: this.#setup.settings.patch, commits: undefined, leftOut: undefined },
    };
  }
}
