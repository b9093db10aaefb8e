import type { AgentEvent } from "../../core/events.ts";

/** Clients commonly give up on a call after 30 or 60 s without progress, and a test suite can be quiet for longer. */
const HEARTBEAT_MS = 10_000;

function progressMessage(event: AgentEvent): string | undefined {
  if (event.type === "tool_execution_start") return `Calling ${event.toolName}...`;
  if (event.type === "tool_execution_end") return `${event.toolName} completed`;
  if (event.type !== "message_update") return undefined;
  const { delta } = event;
  if (delta.type === "text") return delta.delta;
  return delta.type === "thinking" ? `Thinking: ${delta.delta}` : undefined;
}

export interface ProgressReporter extends Disposable {
  onEvent: (event: AgentEvent) => Promise<void> | undefined;
}

/** Reports a run's events with a rising count, and a bare count while the run waits or is quiet. */
export function progressReporter(
  send: (step: { progress: number; message?: string }) => Promise<void>,
): ProgressReporter {
  let progress = 0;
  const report = (message?: string): Promise<void> => {
    heartbeat.refresh();
    // A caller that has gone is noticed by the transport, which aborts the run.
    return send({ progress: ++progress, message }).catch(() => {});
  };
  const heartbeat = setInterval(() => void report(), HEARTBEAT_MS);
  return {
    onEvent(event: AgentEvent): Promise<void> | undefined {
      const message = progressMessage(event);
      return message ? report(message) : undefined;
    },
    [Symbol.dispose]: () => clearInterval(heartbeat),
  };
}
