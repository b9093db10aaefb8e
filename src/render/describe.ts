import type { UserEvent } from "../core/events.ts";
import { textOf } from "../core/messages.ts";
import type { JsonObject } from "../util/types.ts";

/** Stands in for the detail of a call whose tool gives none. */
export function describeArguments(args: JsonObject): string {
  const values = Object.values(args);
  return values.find((value) => typeof value === "string") ?? (values.length > 0 ? JSON.stringify(args) : "");
}

/** One line on what a running call, such as a sub-agent, is doing. */
export function describeStep(step: UserEvent): string | undefined {
  if (step.type !== "subAgent") return step.type === "progress" ? step.text : undefined;
  const { event } = step;
  if (event.type === "tool_execution_start") return `↳ ${event.label} ${event.detail ?? describeArguments(event.args)}`;
  const message = event.type === "message_end" ? event.message : undefined;
  return message?.role === "assistant" && message.stopReason === "toolUse" ? textOf(message) : undefined;
}
