import type { AgentEvent, EventOf } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Delta } from "../core/provider.ts";
import type { Secrets } from "./secrets.ts";

/** Masks secrets in results, messages and events. */
export function maskingHooks(secrets: Secrets): Hooks {
  /** For each run, streamed text that waits for the next delta to show whether it begins a secret. */
  const held = new Map<string, Delta>();
  let flushed: Delta | undefined;
  /** Likewise for each tool call. What is left at its end is dropped, as the result has it. */
  const heldOutput = new Map<string, string>();

  /** The masked text that can be shown now, and the rest. */
  function divide(unmasked: string): [shown: string, rest: string] {
    const text = secrets.mask(unmasked);
    const safe = secrets.unfinishedAt(text);
    return [text.slice(0, safe), text.slice(safe)];
  }

  function maskDelta(event: EventOf<"message_update">): AgentEvent | undefined {
    const { type, delta } = event.delta;
    const waiting = held.get(event.loopId);
    if (waiting && waiting.type !== type) {
      // An event can be replaced but not added, so the new delta takes the old one's place in the queue.
      held.set(event.loopId, { type, delta: secrets.mask(delta) });
      return { ...event, delta: waiting };
    }
    const [shown, rest] = divide(waiting ? waiting.delta + delta : delta);
    if (rest) held.set(event.loopId, { type, delta: rest });
    else if (waiting) held.delete(event.loopId);
    else if (shown === delta) return undefined;
    return { ...event, delta: { type, delta: shown } };
  }

  function maskOutput(event: EventOf<"tool_execution_update">): AgentEvent {
    const call = event.loopId + event.toolCallId;
    const [shown, rest] = divide((heldOutput.get(call) ?? "") + event.partialResult);
    heldOutput.set(call, rest);
    return { ...event, partialResult: shown };
  }

  return {
    afterTool: ({ result }) => secrets.maskData(result),
    onNewMessage: (message) => secrets.maskData(message),

    async afterCompletion(_reply, run): Promise<void> {
      flushed = held.get(run.loopId);
      if (held.delete(run.loopId) && flushed) await run.emit({ type: "message_update", delta: flushed });
    },

    beforeEvent(event): AgentEvent | undefined {
      if (secrets.isEmpty) return undefined;
      switch (event.type) {
        case "message_update":
          return event.delta === flushed ? undefined : maskDelta(event);
        case "tool_execution_update":
          return maskOutput(event);
        case "tool_execution_end":
          heldOutput.delete(event.loopId + event.toolCallId);
          return secrets.maskData(event);
        case "message_end":
        case "retry":
          held.delete(event.loopId);
          return secrets.maskData(event);
        case "turn_end":
        case "agent_end":
          // Their messages were masked when they were stored, and the loop masks a run's error.
          return undefined;
        default:
          return secrets.maskData(event);
      }
    },
  };
}
