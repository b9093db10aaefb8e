import type { Ending, StopReason } from "../../core/events.ts";
import type { Spend } from "../../core/usage.ts";
import type { Settings } from "../../settings/index.ts";

export type Share = Pick<Settings, "maxTurns" | "maxTokens" | "maxCost" | "timeout">;

export interface Progress extends Spend {
  turns: number;
  elapsedMs: number;
  /** How many tries have yet to start, and in how many rounds. Those of one round run together. */
  triesLeft: number;
  roundsLeft: number;
}

/** An equal part of what is left of each limit, so that what one try does not use goes to the later ones. */
export function shareOf(
  limits: Share,
  { turns, usage, cost, elapsedMs, triesLeft, roundsLeft }: Progress,
): Share | Ending {
  const share = {
    maxTurns: Math.ceil((limits.maxTurns - turns) / triesLeft),
    maxTokens: Math.ceil((limits.maxTokens - usage.totalTokens + usage.cacheRead) / triesLeft),
    maxCost: limits.maxCost === undefined ? undefined : (limits.maxCost - (cost ?? Infinity)) / triesLeft,
    timeout: Math.ceil((limits.timeout - elapsedMs) / roundsLeft),
  };
  const spent = (stopReason: StopReason, flag: string): Ending => ({
    stopReason,
    error: { kind: "limit", message: `The tries so far have used up ${flag}, and none has passed.` },
  });
  if (share.maxTurns <= 0) return spent("maxTurns", "--max-turns");
  if (share.maxTokens <= 0) return spent("maxTokens", "--max-tokens");
  if ((share.maxCost ?? 1) <= 0) return spent("maxCost", "--max-cost");
  return share.timeout <= 0 ? spent("maxDuration", "--timeout") : share;
}
