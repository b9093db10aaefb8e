import type { AgentEvent, Renderer } from "../core/events.ts";
import { inertJson } from "./escape.ts";
import { send, type TextSink } from "./sink.ts";

export interface JsonRendererOptions {
  output?: TextSink;
  /** False leaves out `message_update` events, those of sub-agents too. */
  deltas?: boolean;
}

function isDelta(event: AgentEvent): boolean {
  if (event.type === "user_event" && event.event.type === "subAgent") return isDelta(event.event.event);
  return event.type === "message_update";
}

/** One event a line, and nothing else. */
export function jsonRenderer({ output = process.stdout, deltas = true }: JsonRendererOptions = {}): Renderer {
  return { onEvent: (event) => (deltas || !isDelta(event) ? send(output, `${inertJson(event)}\n`) : undefined) };
}
