import type { AgentEvent, EventListener, EventPayload } from "../core/events.ts";
import type { Delta } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import type { LoopConfig } from "./config.ts";
import { type HookRunner, replaced } from "./hook-runner.ts";

/** Stamps a run's events and hands them to its listeners. No promise is made unless a listener returns one. */
export class Emitter {
  readonly #sessionId: string;
  readonly #loopId: string;
  readonly #hooks: HookRunner;
  readonly #rewriters: readonly ((event: AgentEvent) => AgentEvent | void)[];
  readonly #listeners: readonly EventListener[];
  readonly #subscribers: LoopConfig["subscribers"];
  #seq = 0;
  /** Holds what hooks emit before `agent_start`, which always comes first. */
  #early?: EventPayload[] = [];
  #ended = false;

  constructor({ sessionId, loopId, onEvent, subscribers }: LoopConfig, hooks: HookRunner) {
    this.#sessionId = sessionId;
    this.#loopId = loopId;
    this.#hooks = hooks;
    this.#rewriters = hooks.of("beforeEvent");
    this.#listeners = [...hooks.of("onEvent"), ...(onEvent ? [onEvent] : [])];
    this.#subscribers = subscribers;
  }

  /** Emits `first`, then whatever was held back for it. */
  async open(...first: EventPayload[]): Promise<void> {
    const held = this.#early ?? [];
    this.#early = undefined;
    for (const payload of [...first, ...held]) await this.emit(payload);
  }

  emit(payload: EventPayload): Awaitable<void> {
    if (this.#early) return void this.#early.push(payload);
    // A tool that was given up on may still report after the run's last event.
    if (this.#ended) return;
    this.#ended = payload.type === "agent_end";
    const [sessionId, loopId] = [this.#sessionId, this.#loopId];
    return this.#deliver({ ...payload, sessionId, loopId, seq: this.#seq++, timestamp: Date.now() });
  }

  /** Spelt out, since copying a payload of any shape would be most of what a delta costs. */
  emitDelta(delta: Delta): Awaitable<void> {
    return this.#deliver({
      type: "message_update",
      delta,
      sessionId: this.#sessionId,
      loopId: this.#loopId,
      seq: this.#seq++,
      timestamp: Date.now(),
    });
  }

  #deliver(stamped: AgentEvent): Awaitable<void> {
    let event = stamped;
    for (const rewrite of this.#rewriters) {
      try {
        event = replaced(event, rewrite(event));
      } catch (error) {
        this.#hooks.report("beforeEvent", error);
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
      if (result instanceof Promise) return this.#hooks.settled("onEvent", result).then(() => earlier);
    } catch (error) {
      this.#hooks.report("onEvent", error);
    }
    return earlier;
  }
}
