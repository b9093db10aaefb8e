import { andThen } from "../core/async.ts";
import type { RunContext } from "../core/hooks.ts";
import { type AssistantMessage, fromSource, type Message } from "../core/messages.ts";
import type { Awaitable } from "../core/types.ts";
import type { AgentContext } from "./config.ts";
import type { Emitter } from "./emitter.ts";
import type { HookRunner } from "./hook-runner.ts";

interface WritingRun extends Pick<RunContext, "loopId" | "turnIndex"> {
  hooks: HookRunner;
  events: Emitter;
}

/** Takes a run's messages through the hooks into the history. No promise is made unless a hook or listener makes one. */
export class HistoryWriter {
  /** The messages that this run has stored. */
  readonly added: Message[] = [];
  readonly #run: WritingRun;
  readonly #context: AgentContext;
  #holding = false;
  readonly #held: Message[] = [];

  constructor(run: WritingRun, context: AgentContext) {
    this.#run = run;
    this.#context = context;
  }

  /** Gives the message as it was stored. */
  store<Stored extends Message>(message: Stored): Awaitable<Stored> {
    const { loopId, turnIndex, hooks } = this.#run;
    const stamped = { ...message, turnId: { loopId, turnIndex } };
    return andThen(hooks.call("onNewMessage", stamped), this.#keep) as Awaitable<Stored>;
  }

  /** Stores the message, and emits its start and end. */
  add<Stored extends Message>(message: Stored): Awaitable<Stored> {
    return andThen(this.store(message), this.announce) as Awaitable<Stored>;
  }

  readonly announce = (message: Message): Awaitable<Message> =>
    andThen(this.#emit("message_start", message), this.#emitEnd);

  /** As `add`, for hooks and tools, whose messages may have to wait. */
  async append(message: Message): Promise<void> {
    // The caller may be a listener or an `onStored` hook, and the others must first see what it has just seen.
    await Promise.resolve();
    const marked = fromSource("hook", message);
    if (this.#holding && message.role !== "extension") this.#held.push(marked);
    else await this.add(marked);
  }

  /** Stores a reply whose start was emitted. Appended messages are then held, so that none comes before its results. */
  readonly closeReply = (reply: AssistantMessage): Awaitable<AssistantMessage> => {
    this.#holding = true;
    return andThen(this.store(reply), this.#emitEnd) as Awaitable<AssistantMessage>;
  };

  /** Gives the messages that were held, to be added now. */
  release(): readonly Message[] {
    this.#holding = false;
    return this.#held.length > 0 ? this.#held.splice(0) : this.#held;
  }

  readonly #keep = (message: Message): Awaitable<Message> => {
    this.#context.messages.push(message);
    this.added.push(message);
    return this.#run.hooks.call("onStored", message);
  };

  readonly #emitEnd = (message: Message): Awaitable<Message> => this.#emit("message_end", message);

  #emit(type: "message_start" | "message_end", message: Message): Awaitable<Message> {
    const telling = this.#run.events.emit({ type, message });
    return telling ? andThen(telling, (_told, same) => same, message) : message;
  }
}
