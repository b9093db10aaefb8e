import { z } from "zod";
import type { ApiProtocol } from "../../../../src/core/provider.ts";
import { mapSchema } from "../../../../src/util/json-schema.ts";
import { isObject } from "../../../../src/util/types.ts";
import type { Conversation, SeenTool } from "../request.ts";
import { demand, jsonObject } from "../rules.ts";
import { checkSignatures } from "../signatures.ts";

// What Claude asks of a request, through Anthropic's own API or through Bedrock.

const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const MAX_CACHE_MARKERS = 4;

const thinkingOptions = {
  display: z.enum(["summarized", "omitted"]).nullish(),
  block_binding: z.strictObject({ prefix_mismatch_behavior: z.enum(["error", "drop_block"]) }).optional(),
};

export const claudeFields = z.strictObject({
  thinking: z
    .discriminatedUnion("type", [
      z.strictObject({ type: z.literal("enabled"), budget_tokens: z.int().min(1024), ...thinkingOptions }),
      z.strictObject({ type: z.literal("adaptive"), ...thinkingOptions }),
      z.strictObject({ type: z.literal("disabled") }),
    ])
    .optional(),
  output_config: z
    .strictObject({
      effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
      format: z.strictObject({ type: z.literal("json_schema"), schema: jsonObject }).optional(),
    })
    .optional(),
});

export interface ClaudeSettings extends z.infer<typeof claudeFields> {
  protocol: ApiProtocol;
  maxTokens: number;
  betas: string[];
  cacheMarkers: number;
  sampling: boolean;
  forcedTool: boolean;
}

/** Here, a Bedrock application profile stands for the newest Claude. */
export function isClaude(model: string): boolean {
  return /claude|application-inference-profile/.test(model);
}

/** An id with no version in it counts as the newest. */
function claudeVersion(model: string): number {
  const [, major, minor = "0"] = /claude-(?:(?:opus|sonnet|haiku)-)?(\d)(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  return major ? Number(`${major}.${minor}`) : Infinity;
}

export function checkClaude(conversation: Conversation, settings: ClaudeSettings): void {
  const { model, tools } = conversation;
  const version = claudeVersion(model);
  tools.forEach(checkSchema);
  demand(settings.cacheMarkers <= MAX_CACHE_MARKERS, `A maximum of ${MAX_CACHE_MARKERS} cache markers may be provided`);
  // Other vendors serve this protocol too, with thinking rules of their own.
  const takesEffort = /^MiniMax-M(3\.1|4)/.test(model);
  demand(!takesEffort || settings.thinking?.type !== "enabled", `${model} takes adaptive thinking and an effort`);
  if (!isClaude(model)) return;
  demand(!settings.sampling || version < 4.7, `\`temperature\` and \`top_p\` are not supported by ${model}`);
  demand(!settings.forcedTool || version < 5.5, `A forced \`tool_choice\` is not supported by ${model}`);
  checkThinking(conversation, settings);
  const invalid = "Invalid `signature` in `thinking` block";
  checkSignatures(conversation, {
    protocol: settings.protocol,
    invalid,
    moved: version >= 5.1 ? `${invalid}. The block is bound to a different conversation.` : undefined,
  });
}

/** The part of draft 2020-12's meta-schema that real tools are known to break. */
const typeName = z.enum(["string", "integer", "number", "boolean", "array", "object", "null"]);
const schemaNode = z.looseObject({
  type: z.union([typeName, z.array(typeName)]).optional(),
  required: z.array(z.string()).optional(),
  description: z.string().optional(),
  enum: z.array(z.unknown()).optional(),
  minimum: z.number().optional(),
  exclusiveMinimum: z.number().optional(),
  exclusiveMaximum: z.number().optional(),
});

function checkSchema({ name, parameters = {} }: SeenTool, index: number): void {
  mapSchema(parameters, (node) => {
    const invalid = `tools.${index}.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12`;
    demand(schemaNode.safeParse(node).success, invalid);
    return node;
  });
  for (const keyword of ["anyOf", "oneOf", "allOf"]) {
    demand(!(keyword in parameters), `tools.${name}.input_schema: ${keyword} is not supported at the top level`);
  }
  for (const key of Object.keys(isObject(parameters.properties) ? parameters.properties : {})) {
    demand(/^[\w.-]{1,64}$/.test(key), `tools.${name}.input_schema: property key ${key} should match the pattern`);
  }
}

function checkThinking({ model, messages }: Conversation, settings: ClaudeSettings): void {
  const { thinking, output_config: { effort } = {} } = settings;
  const version = claudeVersion(model);
  demand(!effort || version >= 4.6 || model.includes("opus-4-5"), `${model} does not support the effort parameter`);
  demand(effort !== "xhigh" || version >= 4.7, `${model} does not support effort "xhigh"`);
  if (!thinking) return;

  const canDisable = version < 5.5 || model.includes("haiku-5-5");
  const supported = { enabled: version < 4.7, adaptive: version >= 4.6, disabled: canDisable };
  demand(supported[thinking.type], `"thinking.type.${thinking.type}" is not supported by ${model}`);
  if (thinking.type === "disabled") return;

  demand(
    !thinking.block_binding || (version > 4.6 && settings.betas.includes(BINDING_BETA)),
    "thinking.block_binding: Extra inputs are not permitted",
  );
  if (thinking.type === "adaptive") return;

  demand(thinking.budget_tokens < settings.maxTokens, "`max_tokens` must be greater than `thinking.budget_tokens`");
  const turnStart = messages.findLastIndex(({ role }, i) => role === "user" && messages[i - 1]?.role !== "tool");
  const opening = messages.slice(turnStart).find(({ role }) => role === "assistant");
  demand(!opening || opening.reasoning.length > 0, "With thinking enabled, a running turn must open with `thinking`");
}
