import type { Hooks, Limits } from "../core/hooks.ts";
import { type ModelConfig, type RequestOptions, THINKING_LEVELS } from "../core/provider.ts";
import { UsageError } from "../util/errors.ts";

export interface RetryPolicy {
  /** 3 by default. */
  retries?: number;
  /** The first wait, which doubles each time. 1 s by default. */
  initialDelayMs?: number;
  /** 30 s by default. */
  maxDelayMs?: number;
  /** A stream that is silent for this long is broken. Pings give it four times as long. 5 minutes by default. */
  idleTimeoutMs?: number;
}

/** How many read-only calls run at once: all, one, or a number. Other calls always run alone. */
export type ToolStrategy = "parallel" | "sequential" | { batched: number };

export interface LoopOptions extends RequestOptions {
  model: ModelConfig;
  hooks?: readonly Hooks[];
  limits?: Limits;
  retry?: RetryPolicy;
  toolStrategy?: ToolStrategy;
  /** For tools with no timeout of their own. None by default. */
  toolTimeoutMs?: number;
  /** How often one and the same call may fail before the next failure ends the run. 3 by default. */
  toolRetryLimit?: number;
  /** False leaves out `message_update` events, unless there is an `onStream` hook. */
  streaming?: boolean;
  /** Emit `checkpoint` events. */
  checkpoints?: boolean;
}

/** Throws unless each value that is present is a number of at least `min`. `prefix` goes before its name. */
export function checkNumbers(values: Record<string, unknown>, min: number, prefix: string = ""): void {
  for (const name in values) {
    const value = values[name];
    if (value === undefined || (typeof value === "number" && value >= min)) continue;
    throw new UsageError(`${prefix}${name} must be a number of at least ${min}, not ${Bun.inspect(value)}.`);
  }
}

export function checkChoice(name: string, value: unknown, choices: readonly string[]): void {
  if (value === undefined || choices.some((choice) => choice === value)) return;
  throw new UsageError(`${name} must be one of ${choices.join(", ")}, not ${Bun.inspect(value)}.`);
}

export function checkLimits({ maxTurns, maxTotalTokens, maxDurationMs, elapsedMs, maxCost }: Limits = {}): void {
  checkNumbers({ maxTurns, maxTotalTokens, maxDurationMs, elapsedMs, maxCost }, 0, "limits.");
}

/** Refuses options that would otherwise be ignored, or misbehave in the middle of a run. */
export function checkLoopOptions(options: LoopOptions): void {
  const { model, toolStrategy, toolTimeoutMs, toolRetryLimit, maxTokens, temperature, retry = {} } = options;
  if (!model?.api) throw new UsageError('An agent needs a model, such as model("anthropic/claude-sonnet-5-6").');
  if (options.hooks && !Array.isArray(options.hooks)) {
    throw new UsageError("hooks must be a list, such as [{ onStart }].");
  }
  checkLimits(options.limits);
  checkNumbers({ toolTimeoutMs, maxTokens }, 1);
  checkNumbers({ toolRetryLimit, temperature }, 0);
  checkNumbers({ ...retry }, 0, "retry.");
  checkChoice("thinking", options.thinking, THINKING_LEVELS);
  if (typeof toolStrategy === "object") checkNumbers({ batched: toolStrategy.batched ?? null }, 1, "toolStrategy.");
  else checkChoice("toolStrategy", toolStrategy, ["parallel", "sequential", "{ batched: N }"]);
}
