import type { AgentEvent, EventListener, RunSummary } from "../core/events.ts";
import { isSendable, type Message, textOf } from "../core/messages.ts";
import { EventFeed } from "./event-feed.ts";

export interface RunResult<Output = unknown> extends RunSummary {
  /** The model's last words. With structured output, the checked value as JSON, or nothing. */
  text: string;
  /** With structured output, the checked value, if the last turn gave one. */
  output?: Output;
}

/** A run under way. Iterate it for its events, await `result`, or both. Leaving the loop does not end the run. */
export class AgentRun<Result = RunResult> implements AsyncIterable<AgentEvent> {
  readonly #result: Promise<Result>;
  readonly #feed: EventFeed;

  /** Once `signal` fires, the run is no longer held back for its reader, who may be waiting for it to end. */
  constructor(start: (onEvent: EventListener) => Promise<Result>, signal?: AbortSignal) {
    const feed = (this.#feed = new EventFeed(signal));
    this.#result = start((event) => feed.push(event)).finally(() => feed.end());
  }

  /** A failed run resolves too: see its `outcome` and `error`. */
  get result(): Promise<Result> {
    this.#feed.letGo();
    return this.#result;
  }

  [Symbol.asyncIterator](): AsyncIterator<AgentEvent, undefined> {
    return this.#feed.read(this.#result);
  }
}

/** The text of the newest reply that came whole. */
export function lastWords(messages: readonly Message[]): string {
  const reply = messages.findLast((message) => message.role === "assistant" && isSendable(message));
  return reply?.role === "assistant" ? textOf(reply) : "";
}
