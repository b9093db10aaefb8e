import { type Message, type Prompt, promptMessages } from "../core/messages.ts";
import type { MessageSource } from "../loop/config.ts";

/** Whether a turn takes the oldest waiting prompt, or all of them. */
export type QueueMode = "one-at-a-time" | "all";

export class PromptQueue implements MessageSource {
  readonly #mode: QueueMode;
  readonly #prompts: (readonly Message[])[] = [];

  constructor(mode: QueueMode = "one-at-a-time") {
    this.#mode = mode;
  }

  get pending(): boolean {
    return this.#prompts.length > 0;
  }

  get messages(): readonly Message[] {
    return this.#prompts.flat();
  }

  push(prompt: Prompt): void {
    this.#prompts.push(promptMessages(prompt));
  }

  take(): readonly Message[] {
    return this.#prompts.splice(0, this.#mode === "all" ? Infinity : 1).flat();
  }

  clear(): void {
    this.#prompts.length = 0;
  }
}
