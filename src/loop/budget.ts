import type { Ending, StopReason } from "../core/events.ts";
import type { Limits } from "../core/hooks.ts";
import { addSpend, noSpend, type Spend } from "../core/usage.ts";
import { Deadline } from "../util/deadline.ts";
import { formatCost, formatDuration, plural } from "../util/text.ts";

export const DEFAULT_DURATION_MS = 600_000;

function reached(stopReason: StopReason, message: string): Ending {
  return { stopReason, error: { kind: "limit", message } };
}

export function timeUp(limitMs: number): Ending {
  return reached("maxDuration", `Reached the time limit of ${formatDuration(limitMs)}.`);
}

/** Ends a model call that may not be tried again, because its failed attempts have used up a limit. */
export class LimitReached extends Error {
  readonly ending: Ending;

  constructor(ending: Ending) {
    super(ending.error?.message);
    this.ending = ending;
  }
}

/** What a run may still use. A sub-agent's budget also draws on its parent's. */
export class Budget implements Disposable {
  turns = 0;
  spend: Spend = noSpend();
  turnSpend: Spend = noSpend();
  readonly #limits: Required<Omit<Limits, "maxCost" | "elapsedMs">> & Limits;
  readonly #parent?: Budget;
  readonly #clock = new Deadline();

  constructor(limits: Limits, onTimeUp: (ending: Ending) => void, parent?: Budget) {
    const { maxTurns = 50, maxTotalTokens = 1_000_000, maxDurationMs = DEFAULT_DURATION_MS, maxCost } = limits;
    this.#limits = { maxTurns, maxTotalTokens, maxDurationMs, maxCost };
    this.#parent = parent;
    this.#clock.set(maxDurationMs - (limits.elapsedMs ?? 0), () => onTimeUp(timeUp(maxDurationMs)));
  }

  get limitsCost(): boolean {
    return this.#limits.maxCost !== undefined || (this.#parent?.limitsCost ?? false);
  }

  get remainingMs(): number {
    return Math.min(this.#clock.remainingMs, this.#parent?.remainingMs ?? Infinity);
  }

  startTurn(): void {
    this.turnSpend = noSpend();
    this.turns++;
    if (this.#parent) this.#parent.turns++;
  }

  charge(spend: Spend): void {
    this.spend = addSpend(this.spend, spend);
    this.turnSpend = addSpend(this.turnSpend, spend);
    this.#parent?.charge(spend);
  }

  /** The limit that forbids another turn, if any. */
  exhausted(): Ending | undefined {
    const { maxTurns, maxDurationMs } = this.#limits;
    if (this.turns >= maxTurns) return reached("maxTurns", `Reached the limit of ${plural(maxTurns, "turn")}.`);
    // A model that answers in this process can keep the timer from ever firing.
    return this.overspent() ?? (this.#clock.remainingMs <= 0 ? timeUp(maxDurationMs) : this.#parent?.exhausted());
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
    const pauses = new DisposableStack();
    pauses.use(this.#clock.pause());
    pauses.use(this.#parent?.pause());
    return pauses;
  }

  [Symbol.dispose](): void {
    this.#clock.clear();
  }
}
