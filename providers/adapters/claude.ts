import type * as Api from "@anthropic-ai/sdk/resources/messages";
import { type InputBlock, type ModelMessage, textBlock, type ToolResultMessage } from "../../src/core/messages.ts";
import type { ModelRequest } from "../../src/core/provider.ts";
import { mapSchema } from "../../src/util/json-schema.ts";
import type { JsonSchema } from "../../src/util/types.ts";
import { plainNode } from "../request/schema.ts";
import type { StopReasons } from "../wire/reply.ts";
import { THINKING_BUDGETS } from "./turns.ts";

/** For a model whose own limit is unknown: Claude needs a cap. */
export const DEFAULT_MAX_TOKENS = 32_000;
const MIN_BUDGET = 1024;

export const CLAUDE_STOPS: StopReasons = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "toolUse",
  pause_turn: "paused",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "guardRail",
  schema_enforcement_failed: "retry",
};

/** The same on Anthropic's API and on Bedrock. */
interface ClaudeThinking {
  thinking?: Api.ThinkingConfigParam;
  output_config?: Api.OutputConfig;
}

/** Other vendors' models on Anthropic's protocol take a budget, and a Claude with a new kind of name is the newest. */
function styleOf(id: string): "budget" | "adaptive" | "always" {
  if (!id.includes("claude") || /claude-\d/.test(id)) return "budget";
  const [, family, major, minor = 0] = /claude-(opus|sonnet|haiku)-(\d+)(?:[-.](\d)(?!\d))?/.exec(id) ?? [];
  const version = Number(`${major}.${minor}`);
  if (version < 4.6) return "budget";
  return version < 5.5 || (family === "haiku" && version === 5.5) ? "adaptive" : "always";
}

/** With a budget, a turn that is under way can go on thinking only if it opened with thinking. */
function openedWithoutThinking(messages: readonly ModelMessage[]): boolean {
  const start = messages.findLastIndex(({ role }, at) => role === "user" && messages[at - 1]?.role === "assistant");
  const opening = messages.find(({ role }, at) => at > start && role === "assistant");
  return opening !== undefined && !opening.content.some((block) => block.type === "thinking" && block.opaque);
}

export function claudeThinking({ model, messages, thinking = "off", maxTokens }: ModelRequest): ClaudeThinking {
  if (model.thinkingLevels?.length === 0) return {};
  const style = styleOf(model.id);
  if (style === "budget") {
    const budget = Math.min(THINKING_BUDGETS[thinking], (maxTokens ?? DEFAULT_MAX_TOKENS) - MIN_BUDGET);
    if (budget < MIN_BUDGET || openedWithoutThinking(messages)) return {};
    return { thinking: { type: "enabled", budget_tokens: budget } };
  }
  if (style === "adaptive" && thinking === "off") return { thinking: { type: "disabled" } };
  const effort = thinking === "off" || thinking === "minimal" ? "low" : thinking;
  return { thinking: { type: "adaptive", display: "summarized" }, output_config: { effort } };
}

/** An error result may hold only text, so its images follow the turn's results. */
export function resultContent({ content, isError }: ToolResultMessage): Record<"inside" | "trailing", InputBlock[]> {
  if (!isError) return { inside: content, trailing: [] };
  const { text = [textBlock("Failed.")], image = [] } = Object.groupBy(content, (block) => block.type);
  return { inside: text, trailing: image };
}

/** Claude's JSON mode takes only closed objects and no bounds. Those are told in words, and checked afterwards. */
export function claudeOutputSchema(schema: JsonSchema): JsonSchema {
  const bound =
    /^(minimum|maximum|exclusive\w+|multipleOf|(min|max)(Length|Items|Properties)|uniqueItems|pattern|format)$/;
  return mapSchema(schema, ({ oneOf, ...node }) => {
    const bounds = Object.entries(node).filter(([keyword]) => bound.test(keyword));
    for (const [keyword] of bounds) delete node[keyword];
    if (bounds.length > 0) {
      node.description = [node.description, JSON.stringify(Object.fromEntries(bounds))].filter(Boolean).join(" ");
    }
    if (oneOf) node.anyOf = oneOf;
    if ([node.type].flat().includes("object")) node.additionalProperties = false;
    return plainNode(node);
  });
}
