import type * as Api from "@anthropic-ai/sdk/resources/messages";
import { type InputBlock, type ModelMessage, textBlock, type ToolResultMessage } from "../../src/core/messages.ts";
import { baseModelOf, type ModelConfig, type ModelRequest } from "../../src/core/provider.ts";
import { mapSchema } from "../../src/util/json-schema.ts";
import type { JsonSchema } from "../../src/util/types.ts";
import { accepts, compatOf } from "../compat.ts";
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

/** An application inference profile does not name its model. Most are Claude's, which caches nothing unasked. */
export function isClaude(model: ModelConfig): boolean {
  return /claude|:application-inference-profile\//.test(baseModelOf(model));
}

/** A Claude with a new kind of name is the newest. */
function versionOf(name: string): number {
  if (/claude-\d/.test(name)) return 3;
  const [, major, minor = 0] = /claude-(?:opus|sonnet|haiku)-(\d+)(?:[-.](\d)(?!\d))?/.exec(name) ?? [];
  return major ? Number(`${major}.${minor}`) : Infinity;
}

function styleOf(model: ModelConfig): "budget" | "adaptive" | "always" {
  const { thinkingStyle } = compatOf(model);
  if (thinkingStyle) return thinkingStyle === "budget" ? "budget" : "always";
  // Other vendors' models take a budget, but for the newer ones, which cannot stop thinking.
  if (!isClaude(model)) return model.thinkingLevels?.includes("off") === false ? "always" : "budget";
  const name = baseModelOf(model);
  const version = versionOf(name);
  if (version < 4.6) return "budget";
  return version < 5.5 || (name.includes("haiku") && version === 5.5) ? "adaptive" : "always";
}

export function thinksByBudget(model: ModelConfig): boolean {
  return isClaude(model) && styleOf(model) === "budget";
}

/** With a budget, a turn that is under way can go on thinking only if it opened with thinking. */
function openedWithoutThinking(messages: readonly ModelMessage[]): boolean {
  const start = messages.findLastIndex(({ role }, at) => role === "user" && messages[at - 1]?.role === "assistant");
  const opening = messages.find(({ role }, at) => at > start && role === "assistant");
  return opening !== undefined && !opening.content.some((block) => block.type === "thinking" && block.opaque);
}

export function claudeThinking({ model, messages, thinking, maxTokens }: ModelRequest): ClaudeThinking {
  if (model.thinkingLevels?.length === 0) return {};
  const style = styleOf(model);
  const name = baseModelOf(model);
  const display = isClaude(model) && accepts(model, "reasoningSummary") ? "summarized" : undefined;
  if (!thinking) {
    // From version 5 on, Claude thinks by default, but shows none of it unless asked.
    const thinks = display && style !== "budget" && name.includes("claude") && versionOf(name) >= 5;
    return thinks ? { thinking: { type: "adaptive", display } } : {};
  }
  if (style === "budget") {
    const budget = Math.min(THINKING_BUDGETS[thinking], (maxTokens ?? DEFAULT_MAX_TOKENS) - MIN_BUDGET);
    if (budget < MIN_BUDGET || openedWithoutThinking(messages)) return {};
    return { thinking: { type: "enabled", budget_tokens: budget } };
  }
  if (style === "adaptive" && thinking === "off") return { thinking: { type: "disabled" } };
  const effort = thinking === "off" || thinking === "minimal" ? "low" : thinking;
  return { thinking: { type: "adaptive", display }, output_config: { effort } };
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
