import { type Message, type Prompt, promptMessages } from "../core/messages.ts";
import type { MessageQueue } from "../loop/run.ts";
import { UsageError } from "../util/errors.ts";

export const QUEUE_MODES = ["one-at-a-time", "all"] as const;

/** Whether a turn takes the oldest waiting prompt, or all of them. */
export type QueueMode = (typeof QUEUE_MODES)[number];

export function checkedPrompt(prompt: Prompt): readonly Message[] {
  const messages = prompt && (typeof prompt !== "string" || prompt.trim()) ? promptMessages(prompt) : [];
  if (messages.length === 0) throw new UsageError("The prompt is empty.");
  return messages;
}

export class PromptQueue implements MessageQueue {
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
    this.#prompts.push(checkedPrompt(prompt));
  }

  take(): readonly Message[] {
    return this.#prompts.splice(0, this.#mode === "all" ? Infinity : 1).flat();
  }

  clear(): void {
    this.#prompts.length = 0;
  }
}
