import type { Ending } from "../core/events.ts";
import type { TurnRecord } from "../core/hooks.ts";
import type { AssistantMessage, ToolResultMessage } from "../core/messages.ts";
import type { Spend } from "../core/usage.ts";

/** What a turn has done so far, and how long that took. */
export class TurnLog {
  /** False where nobody will see the times, which are then all 0. */
  readonly timed: boolean;
  readonly toolResults: ToolResultMessage[] = [];
  message?: AssistantMessage;
  modelCalls = 0;
  timeToFirstTokenMs?: number;
  modelMs = 0;
  toolMs = 0;
  readonly #turnIndex: number;
  readonly #startedAt: number;
  readonly #started: number;

  constructor(turnIndex: number, timed: boolean) {
    this.timed = timed;
    this.#turnIndex = turnIndex;
    this.#startedAt = timed ? Date.now() : 0;
    this.#started = this.now();
  }

  now(): number {
    return this.timed ? performance.now() : 0;
  }

  record(spend: Spend, ending: Ending | undefined): TurnRecord {
    const { toolResults, message, modelCalls, timeToFirstTokenMs, modelMs, toolMs } = this;
    return {
      usage: spend.usage,
      cost: spend.cost,
      turnIndex: this.#turnIndex,
      startedAt: this.#startedAt,
      durationMs: this.now() - this.#started,
      timeToFirstTokenMs,
      modelMs,
      toolMs,
      modelCalls,
      message,
      toolResults,
      ending,
    };
  }
}
