import type { ApprovalAnswer, ApprovalHandler, ApprovalRequest } from "../../core/approval.ts";
import type { RunContext } from "../../core/hooks.ts";
import type { ToolCall } from "../../core/messages.ts";
import { untilAborted } from "../../util/async.ts";

const SILENCE_MS = 300_000;

export const allowAll: ApprovalHandler = () => "allow_once";

export const denyAll: ApprovalHandler = () => "deny";

export type Approval = { status: "approved" } | { status: "refused"; reason?: string } | { status: "unanswered" };

/** Puts requests to the handler one at a time, and remembers what it allowed for good. */
export class Approvals {
  readonly #handler?: ApprovalHandler;
  readonly #silenceMs: number;
  readonly #remembered = new Set<string>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(handler?: ApprovalHandler, silenceMs: number = SILENCE_MS) {
    this.#handler = handler;
    this.#silenceMs = silenceMs;
  }

  forget(): void {
    this.#remembered.clear();
  }

  async request(request: ApprovalRequest, call: ToolCall, run: RunContext): Promise<Approval> {
    // Time spent queued behind other approvals does not count either.
    using _paused = run.pauseClock();
    const approval = this.#queue.then(() => this.#ask(request, call, run));
    this.#queue = approval.catch(() => {});
    return await approval;
  }

  async #ask(request: ApprovalRequest, call: ToolCall, run: RunContext): Promise<Approval> {
    const key = request.actionKey ?? call.name;
    if (this.#remembered.has(key)) return { status: "approved" };
    if (!this.#handler) return { status: "unanswered" };
    run.signal.throwIfAborted();

    await run.emit({ type: "awaiting_approval", toolCallId: call.id, request });
    const silence = AbortSignal.timeout(this.#silenceMs);
    const signal = AbortSignal.any([run.signal, silence]);
    let answer: ApprovalAnswer;
    try {
      answer = await untilAborted(this.#handler(request, { call, signal }), signal);
    } catch (error) {
      if (silence.aborted) return { status: "unanswered" };
      throw error;
    }
    if (answer === "allow_always") this.#remembered.add(key);
    if (answer === "allow_always" || answer === "allow_once") return { status: "approved" };
    return { status: "refused", reason: typeof answer === "object" ? answer.deny : undefined };
  }
}
