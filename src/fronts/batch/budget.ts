import { estimateMessages, estimateText } from "../../context/estimate.ts";
import { ProviderError } from "../../core/errors.ts";
import type { Hooks } from "../../core/hooks.ts";
import type { ModelRequest } from "../../core/provider.ts";
import { spendOf, usageOf } from "../../core/usage.ts";
import { requirePrice } from "../../job/model.ts";
import { PhiError } from "../../util/errors.ts";
import { formatCost } from "../../util/text.ts";
import { PrioritySemaphore, withClockPaused } from "./semaphore.ts";

/** Of the error with which a task ends when the batch, not the task, is out of money. */
export const BUDGET_KIND = "budget";

/** No adapter asks for a longer reply. */
const MAX_REPLY_TOKENS = 128_000;
/** Four bytes a token is the average; code and other scripts take up to twice as many tokens. */
const INPUT_MARGIN = 2;

/** What the batch has spent, over all its starts. */
export interface Ledger {
  readonly spent: number;
  charge(usd: number): void;
}

export interface Reservation {
  usd: number;
  rank: number;
  signal: AbortSignal;
}

/**
 * Lets paid work start only while the money spent, plus the most that all work under way could cost, is below the
 * limit. So only the last piece of work to start can overshoot.
 */
export class BatchBudget {
  readonly #ledger: Ledger;
  readonly #limit: number;
  readonly #held = new Set<Reservation>();
  #reserved = 0;
  readonly #semaphore = new PrioritySemaphore(() => this.isSpent || this.#ledger.spent + this.#reserved < this.#limit);

  constructor(ledger: Ledger, limit: number = Infinity) {
    this.#ledger = ledger;
    this.#limit = limit;
  }

  get isSpent(): boolean {
    return this.#ledger.spent >= this.#limit;
  }

  get error(): PhiError {
    const message = `The budget of ${formatCost(this.#limit)} is spent. To go on, start again with a higher --budget.`;
    return new PhiError(BUDGET_KIND, message);
  }

  /** Waits for room, or throws once none is left. Charge the ledger before releasing what this returns. */
  async reserve(reservation: Reservation): Promise<Disposable> {
    await this.#semaphore.acquire(() => {
      if (this.isSpent) return;
      this.#held.add(reservation);
      this.#reserved += reservation.usd;
    }, reservation);
    if (!this.#held.has(reservation)) throw this.error;
    return {
      [Symbol.dispose]: () => {
        this.#held.delete(reservation);
        // Rounding errors must not add up to a reservation that nobody holds.
        this.#reserved = this.#held.size === 0 ? 0 : this.#reserved - reservation.usd;
        this.#semaphore.wake();
      },
    };
  }

  /** Meters one task's model calls. A lower `rank` is served first, so that the last money finishes tasks. */
  hooks(rank: number): Hooks {
    return {
      subAgents: true,
      aroundAttempt: async ({ request, send }, run) => {
        const usd = this.#limit === Infinity ? 0 : worstCase(request);
        using _reservation = await withClockPaused(run, this.reserve({ usd, rank, signal: run.signal }));
        try {
          const reply = await send();
          this.#ledger.charge(spendOf(reply.usage, request.model.cost, reply.billing).cost ?? usd);
          return reply;
        } catch (error) {
          if (error instanceof ProviderError) this.#ledger.charge(spendOf(error.usage, request.model.cost).cost ?? 0);
          throw error;
        }
      },
    };
  }
}

/** Nothing read from the cache, and a reply of the greatest length. */
function worstCase({ model, system, messages, tools, maxTokens = MAX_REPLY_TOKENS }: ModelRequest): number {
  requirePrice(model, "--budget");
  const input = INPUT_MARGIN * (estimateText(system + JSON.stringify(tools)) + estimateMessages(messages));
  const output = Math.min(maxTokens, model.maxOutputTokens ?? Infinity);
  const costs = [{ input }, { cacheWrite: input }].map(
    (sent) => spendOf(usageOf({ ...sent, output }), model.cost).cost,
  );
  return Math.max(...costs.map(Number));
}
