import type { Message } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";
import type { AgentContext } from "../loop/config.ts";
import type { Toolkit } from "./toolkit.ts";

interface ConversationSetup {
  sessionId: string;
  systemPrompt: string;
  messages: readonly Message[];
  toolkit: Toolkit;
}

/** The part of an agent that a reset or restore replaces. A run that is being aborted keeps writing to the old one. */
export class Conversation implements AgentContext {
  readonly sessionId: string;
  readonly toolFailures = new Map<string, number>();
  systemPrompt: string;
  messages: Message[];
  readonly #toolkit: Toolkit;
  #runs = 0;

  constructor({ sessionId, systemPrompt, messages, toolkit }: ConversationSetup) {
    this.sessionId = sessionId;
    this.systemPrompt = systemPrompt;
    this.messages = [...messages];
    this.#toolkit = toolkit;
  }

  get tools(): readonly Tool[] {
    return this.#toolkit.all;
  }

  set tools(tools: readonly Tool[]) {
    this.#toolkit.all = tools;
  }

  replaced(messages: readonly Message[], sessionId: string = this.sessionId): Conversation {
    return new Conversation({ sessionId, systemPrompt: this.systemPrompt, messages, toolkit: this.#toolkit });
  }

  /** Takes over what a custom history holds, if there is one. */
  adopt(messages: readonly Message[] | undefined): void {
    if (messages) this.messages = [...messages];
  }

  /** Goes on counting where a resumed conversation left off. */
  nextLoopId(): string {
    const lastLoopId = this.messages.findLast((message) => message.turnId)?.turnId?.loopId ?? "";
    this.#runs = Math.max(this.#runs, Number(lastLoopId.split(".")[1]) || 0) + 1;
    return `${this.sessionId}.${this.#runs}`;
  }
}
