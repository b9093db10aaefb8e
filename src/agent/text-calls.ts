import type { Hooks } from "../core/hooks.ts";
import { type ReplyBlock, textBlock, textOf, toolCallsOf } from "../core/messages.ts";

/** Some chat templates open the tag themselves, so that only its end is in the reply. */
const REASONING = /^\s*<(think|thinking)>([^]*?)(?:<\/\1>|$)\s*|^((?:(?!<think>|```)[^])*?)(?<=^|\n)<\/think>\s*/;
/** Cheap, and true of every form of call that `parse-text-calls.ts` knows. */
const MAY_HOLD_CALL =
  /<[\w:|｜▁]*(?:tool|function|invoke|python_tag)|\[TOOL_CALLS]|to=functions\.|^\s*(?:```|[[{]|\w+ ?[({])/;

function splitReasoning(block: ReplyBlock): ReplyBlock[] {
  const match = block.type === "text" && block.text.includes("think") && REASONING.exec(block.text);
  if (!match) return [block];
  const rest = block.text.slice(match[0].length);
  return [{ type: "thinking", thinking: (match[2] ?? match[3] ?? "").trim() }, ...(rest ? [textBlock(rest)] : [])];
}

/**
 * A server with the wrong parser for its model leaves reasoning and tool calls in the reply's text, where they would
 * pass for the answer. This makes them the blocks that they should have been.
 */
export const textCallHooks: Hooks = {
  subAgents: true,
  async afterCompletion(reply, { tools }) {
    const first = reply.content.findIndex(({ type }) => type === "text");
    const content = reply.content.flatMap((block, index) => (index === first ? splitReasoning(block) : block));
    const text = textOf({ content });
    const mayCall = tools.length > 0 && reply.stopReason === "stop" && toolCallsOf(reply).length === 0;
    const found = mayCall && MAY_HOLD_CALL.test(text) && (await import("./parse-text-calls.ts")).findCalls(text, tools);
    if (!found) return { ...reply, content };
    const words = found.before ? [textBlock(found.before)] : [];
    const others = content.filter(({ type }) => type !== "text");
    return { ...reply, content: [...others, ...words, ...found.calls], stopReason: "toolUse" };
  },
};
