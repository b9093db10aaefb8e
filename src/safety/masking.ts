import type { AgentEvent, EventOf } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { Delta } from "../core/provider.ts";
import type { ToolResult } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import type { Secrets } from "./secrets.ts";

const OWN_FIELDS = new Set([
  "type",
  "sessionId",
  "loopId",
  "role",
  "turnId",
  "usage",
  "api",
  "provider",
  "model",
  "stopReason",
]);

/** Text that comes in pieces. An end that could begin a secret waits for the next piece to settle that. */
class MaskedStream {
  waiting = "";
  /** Of the deltas that `waiting` is from. */
  type: Delta["type"] = "text";
  readonly #secrets: Secrets;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  /** Gives what can be shown now. */
  add(piece: string): string {
    const joined = this.waiting ? this.waiting + piece : String(piece);
    if (this.waiting) this.waiting = "";
    if (this.#secrets.isPlain(joined)) return joined;
    const text = this.#secrets.mask(joined);
    const safe = this.#secrets.unfinishedAt(text);
    this.waiting = text.slice(safe);
    return text.slice(0, safe);
  }
}

/** Masks secrets in results, messages and events. */
export function maskingHooks(secrets: Secrets): Hooks {
  const newStream = (): MaskedStream => new MaskedStream(secrets);
  /** By run. */
  const replies = new Map<string, MaskedStream>();
  /** By run and call. What still waits at a call's end is dropped, as the result has it. */
  const outputs = new Map<string, MaskedStream>();
  /** What was just masked is about to be told of in events, and need not be searched again. */
  let flushed: Delta | undefined;
  let lastResult: ToolResult | undefined;
  let lastMessage: Message | undefined;

  /** As `maskData`, but most of a message or event is the loop's own fields, or was just masked. */
  function masked<Holder extends Message | AgentEvent>(holder: Holder): Holder {
    for (const key in holder) {
      const value: unknown = holder[key];
      if (typeof value !== "string" && (typeof value !== "object" || value === lastResult)) continue;
      if (!OWN_FIELDS.has(key) && secrets.maskData(value) !== value) return secrets.maskData(holder);
    }
    return holder;
  }

  function maskAnnouncement(event: EventOf<"message_start" | "message_end">): AgentEvent | undefined {
    const message = event.message === lastMessage ? lastMessage : masked(event.message);
    return message === event.message ? undefined : { ...event, message };
  }

  function maskDelta(event: EventOf<"message_update">): AgentEvent | undefined {
    const { type, delta } = event.delta;
    const reply = replies.get(event.loopId) ?? replies.getOrInsert(event.loopId, newStream());
    if (reply.type !== type) {
      const earlier: Delta = { type: reply.type, delta: reply.waiting };
      reply.type = type;
      if (earlier.delta) {
        // An event can be replaced but not added, so the new delta takes the old one's place in the queue.
        reply.waiting = secrets.mask(delta);
        return { ...event, delta: earlier };
      }
    }
    const shown = reply.add(delta);
    return shown === delta ? undefined : { ...event, delta: { type, delta: shown } };
  }

  function maskOutput(event: EventOf<"tool_execution_update">): AgentEvent {
    const output = outputs.getOrInsertComputed(event.loopId + event.toolCallId, newStream);
    return { ...event, partialResult: output.add(event.partialResult) };
  }

  return {
    afterTool: ({ result }) => (lastResult = secrets.maskData(result)),
    onNewMessage: (message) => (lastMessage = masked(message)),

    afterCompletion(_reply, run): Awaitable<void> {
      const reply = replies.get(run.loopId);
      if (!reply?.waiting) return;
      replies.delete(run.loopId);
      flushed = { type: reply.type, delta: reply.waiting };
      return run.emit({ type: "message_update", delta: flushed });
    },

    beforeEvent(event): AgentEvent | undefined {
      if (secrets.isEmpty) return undefined;
      switch (event.type) {
        case "message_update":
          return event.delta === flushed ? undefined : maskDelta(event);
        case "tool_execution_update":
          return maskOutput(event);
        case "tool_execution_end":
          if (outputs.size > 0) outputs.delete(event.loopId + event.toolCallId);
          return masked(event);
        case "message_end":
          // A message that a hook appends in mid-stream is not the reply's end.
          if (event.message.role === "assistant") replies.delete(event.loopId);
          return maskAnnouncement(event);
        case "message_start":
          return maskAnnouncement(event);
        case "retry":
          replies.delete(event.loopId);
          return masked(event);
        case "turn_start":
        case "turn_end":
        case "agent_end":
          // Any messages in them were masked when they were stored, and the loop masks a run's error.
          return undefined;
        default:
          return masked(event);
      }
    },
  };
}
