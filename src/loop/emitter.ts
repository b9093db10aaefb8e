import type { AgentEvent, EventListener, EventPayload } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Delta } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import type { LoopConfig } from "./config.ts";
import { type HookRunner, isReplacement } from "./hook-runner.ts";

/** Stamps a run's events and hands them to its listeners. No promise is made unless a listener returns one. */
export class Emitter {
  readonly #sessionId: string;
  readonly #loopId: string;
  readonly #hooks: HookRunner;
  readonly #rewriters: readonly Hooks[];
  readonly #listeners: readonly EventListener[];
  readonly #subscribers: LoopConfig["subscribers"];
  #seq = 0;
  /** Holds what hooks emit before `agent_start`, which always comes first. */
  #early?: EventPayload[] = [];
  #ended = false;
  #arrival?: number;

  constructor(config: LoopConfig, hooks: HookRunner) {
    const { sessionId, loopId, onEvent, subscribers } = config;
    this.#sessionId = sessionId;
    this.#loopId = loopId;
    this.#hooks = hooks;
    this.#rewriters = config.hooks?.filter((bundle) => bundle.beforeEvent) ?? [];
    this.#listeners = [...hooks.of("onEvent"), ...(onEvent ? [onEvent] : [])];
    this.#subscribers = subscribers;
  }

  /** Emits `first`, then whatever was held back for it. */
  async open(...first: EventPayload[]): Promise<void> {
    const held = this.#early ?? [];
    this.#early = undefined;
    for (const payload of [...first, ...held]) await this.emit(payload);
  }

  /** The payload itself becomes the event, so it must be a new object. */
  emit(payload: EventPayload): Awaitable<void> {
    if (this.#early) return void this.#early.push(payload);
    // A tool that was given up on may still report after the run's last event.
    if (this.#ended) return;
    this.#ended = payload.type === "agent_end";
    const event = payload as AgentEvent;
    event.sessionId = this.#sessionId;
    event.loopId = this.#loopId;
    event.seq = this.#seq++;
    event.timestamp = Date.now();
    this.#arrival = undefined;
    return this.#deliver(event);
  }

  /** Spelt out, since stamping a payload of any shape would be much of what a delta costs. */
  emitDelta(delta: Delta): Awaitable<void> {
    return this.#deliver({
      type: "message_update",
      delta,
      sessionId: this.#sessionId,
      loopId: this.#loopId,
      seq: this.#seq++,
      timestamp: this.#arrival ?? this.#arrive(),
    });
  }

  /** Deltas that come with no pause between them arrived together, and share one reading of the clock. */
  #arrive(): number {
    queueMicrotask(() => (this.#arrival = undefined));
    return (this.#arrival = Date.now());
  }

  #deliver(stamped: AgentEvent): Awaitable<void> {
    let event = stamped;
    for (const rewriter of this.#rewriters) {
      try {
        const rewritten = rewriter.beforeEvent?.(event);
        if (isReplacement(rewritten)) event = rewritten;
      } catch (error) {
        this.#hooks.skip("beforeEvent", error);
      }
    }
    let waiting: Promise<void> | undefined;
    for (const listener of this.#listeners) waiting = this.#tell(listener, event, waiting);
    if (this.#subscribers) for (const listener of this.#subscribers()) waiting = this.#tell(listener, event, waiting);
    return waiting;
  }

  /** Adds the listener's wait, if it has one, to that of the earlier ones. */
  #tell(listener: EventListener, event: AgentEvent, earlier?: Promise<void>): Promise<void> | undefined {
    try {
      const result = listener(event);
      if (result instanceof Promise) return both(this.#hooks.settled("onEvent", result), earlier);
    } catch (error) {
      this.#hooks.skip("onEvent", error);
    }
    return earlier;
  }
}

function both(one: Promise<void>, other?: Promise<void>): Promise<void> {
  return other ? one.then(() => other) : one;
}
