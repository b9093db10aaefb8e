import type { ModelMessage } from "../../src/core/messages.ts";
import type { ModelRequest, ThinkingLevel } from "../../src/core/provider.ts";

/** For models that take a number of tokens to think with, not a level. */
export const THINKING_BUDGETS: Record<ThinkingLevel, number> = {
  off: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 24_576,
};

/** Gemini 3 refuses a call with no signature, and takes this for one that it did not make. */
export const NO_SIGNATURE = "skip_thought_signature_validator";

/** A message in a protocol where the two sides take turns. */
export interface Parts<Part> {
  parts: readonly Part[];
  /** What may only come after all the results of its turn. */
  trailing?: readonly Part[];
}

export interface WireTurn<Part> {
  role: "user" | "assistant";
  content: Part[];
}

/** Joins neighbours on the same side into one turn. The turns and their arrays are new; the parts are not. */
export function turnsOf<Part>(
  messages: readonly ModelMessage[],
  partsOf: (message: ModelMessage) => Parts<Part>,
): WireTurn<Part>[] {
  const turns: WireTurn<Part>[] = [];
  const held: Part[] = [];
  messages.forEach((message, at) => {
    const role = message.role === "assistant" ? "assistant" : "user";
    const { parts, trailing } = partsOf(message);
    let turn = turns.at(-1);
    if (turn?.role !== role) turns.push((turn = { role, content: [] }));
    turn.content.push(...parts);
    if (trailing) held.push(...trailing);
    if (held.length > 0 && messages[at + 1]?.role !== "toolResult") turn.content.push(...held.splice(0));
  });
  return turns;
}

/**
 * Where Claude's cache marks go: on the last message, and where the last request ended. The cache is searched only 20
 * blocks back from a mark, and one turn of parallel calls can add more.
 */
export function turnsToMark<Turn extends { role: string }>(turns: readonly Turn[]): Turn[] {
  const lastReply = turns.findLastIndex(({ role }) => role === "assistant");
  return turns.filter((_turn, at) => at === lastReply - 1 || at === turns.length - 1);
}

/** JSON with no schema has no mode of its own on some protocols, and on OpenAI's it must be asked for in words. */
export function systemPromptOf({ system, output }: ModelRequest): string {
  if (output?.type !== "json_object") return system;
  return `${system}\n\nGive your final answer as one JSON object and nothing else.`.trimStart();
}
