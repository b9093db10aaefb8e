import type { AssistantMessage, ReplyBlock } from "../core/messages.ts";
import type { Delta, ModelConfig, Reply } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import type { CallObserver } from "./attempt.ts";
import type { Run } from "./run.ts";
import type { TurnLog } from "./turn-log.ts";

export function messageFrom(model: ModelConfig, reply: Reply): AssistantMessage {
  return {
    role: "assistant",
    content: reply.content,
    stopReason: reply.stopReason,
    rawStopReason: reply.rawStopReason,
    usage: reply.usage,
    errorMessage: reply.errorMessage,
    prefix: reply.prefix,
    api: model.api,
    provider: model.provider,
    model: model.id,
    timestamp: Date.now(),
  };
}

/** Joins pieces only when asked, since most replies end well and bring their own text. */
class WrittenText {
  readonly #blocks: ReplyBlock[] = [];
  #type: "text" | "thinking" = "text";
  #pieces: string[] = [];

  add(type: "text" | "thinking", piece: string): void {
    if (type !== this.#type) {
      this.blocks();
      this.#type = type;
    }
    this.#pieces.push(piece);
  }

  blocks(): ReplyBlock[] {
    const [type, text, last] = [this.#type, this.#pieces.join(""), this.#blocks.at(-1)];
    this.#pieces = [];
    if (last?.type === "text" && type === "text") last.text += text;
    else if (last?.type === "thinking" && type === "thinking") last.thinking += text;
    else if (text) this.#blocks.push(type === "text" ? { type, text } : { type, thinking: text });
    return this.#blocks;
  }
}

/** Passes deltas on, and keeps the text so far for `onStream` and for a reply that breaks off. */
export class ReplyStream implements CallObserver {
  readonly #run: Run;
  readonly #log: TurnLog;
  readonly #started: number;
  readonly #hooked: boolean;
  #written?: WrittenText;
  #ended = false;

  constructor(run: Run, log: TurnLog) {
    this.#run = run;
    this.#log = log;
    this.#started = log.now();
    this.#hooked = run.hooks.has("onStream");
  }

  get blocks(): ReplyBlock[] {
    return this.#written?.blocks() ?? [];
  }

  onAttempt(): void {
    this.#log.modelCalls++;
    this.#written = undefined;
  }

  onDelta(delta: Delta): Awaitable<void> {
    this.#log.timeToFirstTokenMs ??= this.#log.now() - this.#started;
    if (delta.type !== "toolCall") (this.#written ??= new WrittenText()).add(delta.type, delta.delta);
    if (this.#hooked) return this.#throughHooks(delta);
    if (this.#run.config.streaming !== false) return this.#run.events.emitDelta(delta);
  }

  end(): void {
    this.#ended = true;
    this.#log.modelMs = this.#log.now() - this.#started;
  }

  async #throughHooks(delta: Delta): Promise<void> {
    const message = messageFrom(this.#run.model, { content: this.blocks, stopReason: "stop" });
    const attempt = this.#log.modelCalls;
    await this.#run.hooks.call("onStream", { delta, message });
    // The attempt may have been given up meanwhile.
    if (!this.#ended && attempt === this.#log.modelCalls) await this.#run.events.emitDelta(delta);
  }
}
