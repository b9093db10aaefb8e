import { LONGEST_TIMER_MS } from "../core/async.ts";
import type { Ending, StopReason } from "../core/events.ts";
import type { Limits } from "../core/hooks.ts";
import { formatCost, formatDuration, plural } from "../core/text.ts";
import { addSpend, noSpend, type Spend } from "../core/usage.ts";

export const DEFAULT_DURATION_MS = 600_000;
const NOTHING: Spend = noSpend();

function reached(stopReason: StopReason, message: string): Ending {
  return { stopReason, error: { kind: "limit", message } };
}

export function timeUp(limitMs: number): Ending {
  return reached("maxDuration", `Reached the time limit of ${formatDuration(limitMs)}.`);
}

/** What a run may still use. A sub-agent's budget also draws on its parent's. */
export class Budget implements Disposable {
  turns = 0;
  spend: Spend = noSpend();
  readonly #limits: Required<Omit<Limits, "maxCost" | "elapsedMs">> & Limits;
  readonly #parent?: Budget;
  readonly #onTimeUp: (ending: Ending) => void;
  #turnSpend?: Spend;
  #remainingMs: number;
  #runningSince = 0;
  #pauses = 0;
  #timer?: Timer;

  constructor(limits: Limits, onTimeUp: (ending: Ending) => void, parent?: Budget) {
    const { maxTurns = 50, maxTotalTokens = 1_000_000, maxDurationMs = DEFAULT_DURATION_MS, maxCost } = limits;
    this.#limits = { maxTurns, maxTotalTokens, maxDurationMs, maxCost };
    this.#parent = parent;
    this.#onTimeUp = onTimeUp;
    this.#remainingMs = maxDurationMs - (limits.elapsedMs ?? 0);
    this.#startClock();
  }

  get turnSpend(): Spend {
    return this.#turnSpend ?? noSpend();
  }

  get limitsCost(): boolean {
    return this.#limits.maxCost !== undefined || (this.#parent?.limitsCost ?? false);
  }

  startTurn(): void {
    this.#turnSpend = undefined;
    this.turns++;
    if (this.#parent) this.#parent.turns++;
  }

  charge(spend: Spend): void {
    this.spend = addSpend(this.spend, spend);
    this.#turnSpend = addSpend(this.#turnSpend ?? NOTHING, spend);
    this.#parent?.charge(spend);
  }

  /** The limit that forbids another turn, if any. */
  exhausted(): Ending | undefined {
    const { maxTurns } = this.#limits;
    if (this.turns >= maxTurns) return reached("maxTurns", `Reached the limit of ${plural(maxTurns, "turn")}.`);
    // A model that answers in this process can keep the timer from ever firing.
    return (
      this.overspent() ?? (this.#timeLeftMs() <= 0 ? timeUp(this.#limits.maxDurationMs) : this.#parent?.exhausted())
    );
  }

  /** The limit on tokens or cost that forbids another model call, if any. */
  overspent(): Ending | undefined {
    const { maxTotalTokens, maxCost } = this.#limits;
    const { usage, cost } = this.spend;
    if (usage.totalTokens - usage.cacheRead >= maxTotalTokens) {
      return reached("maxTokens", `Reached the limit of ${plural(maxTotalTokens, "token")}.`);
    }
    if (maxCost !== undefined) {
      if (cost === null) return reached("maxCost", "The cost of a reply is unknown, so the cost limit cannot be kept.");
      if (cost >= maxCost) return reached("maxCost", `Reached the cost limit of ${formatCost(maxCost)}.`);
    }
    return this.#parent?.overspent();
  }

  pause(): Disposable {
    const parentPause = this.#parent?.pause();
    this.#remainingMs = this.#timeLeftMs();
    this.#pauses++;
    clearTimeout(this.#timer);
    return {
      [Symbol.dispose]: () => {
        parentPause?.[Symbol.dispose]();
        if (--this.#pauses === 0) this.#startClock();
      },
    };
  }

  [Symbol.dispose](): void {
    // Paused for good, so that a wait that outlives the run cannot start the clock again.
    this.#pauses++;
    clearTimeout(this.#timer);
  }

  #timeLeftMs(): number {
    return this.#remainingMs - (this.#pauses > 0 ? 0 : performance.now() - this.#runningSince);
  }

  #startClock(): void {
    this.#runningSince = performance.now();
    if (this.#remainingMs > LONGEST_TIMER_MS) return;
    this.#timer = setTimeout(() => this.#onTimeUp(timeUp(this.#limits.maxDurationMs)), Math.max(this.#remainingMs, 0));
  }
}
