import type { Agent } from "../../agent/agent.ts";
import { type InputBlock, textOf } from "../../core/messages.ts";
import { fit, label, type Lines } from "./layout.ts";
import { dim } from "./style.ts";

const MAX_SHOWN = 4;

export interface Waiting {
  text: string;
  /** False for a prompt that comes from elsewhere, in which `/` and `!` mean nothing. */
  typed: boolean;
  attachment?: InputBlock;
}

function steeringOf(agent: Agent | undefined): string[] {
  return agent?.queued.steering.flatMap((message) => (message.role === "user" ? [textOf(message)] : [])) ?? [];
}

/** What waits for the work in progress to end. Each entry then starts afresh, so that extensions get to see it. */
export class Inbox {
  readonly #waiting: Waiting[] = [];

  push(entry: Waiting): void {
    this.#waiting.push(entry);
  }

  shift(): Waiting | undefined {
    return this.#waiting.shift();
  }

  /** Takes over the steering that came too late for its run. */
  reclaim(agent: Agent): void {
    this.#waiting.unshift(...steeringOf(agent).map((text) => ({ text, typed: false })));
    agent.clearQueues();
  }

  takeAll(): string[] {
    return this.#waiting.splice(0).map(({ text }) => text);
  }

  render(agent: Agent | undefined, width: number): Lines {
    const lines = [
      ...steeringOf(agent).map((text) => `steer: ${label(text)}`),
      ...this.#waiting.map(({ text }) => `next: ${label(text)}`),
    ];
    const more = lines.length > MAX_SHOWN ? [`and ${lines.length - MAX_SHOWN} more`] : [];
    return [...lines.slice(0, MAX_SHOWN), ...more].map((line) => dim(fit(`  ↳ ${line}`, width)));
  }
}
