import type { InputBlock, ModelMessage, ReplyBlock } from "../../src/core/messages.ts";
import { baseModelOf, type ModelConfig, type ModelRequest } from "../../src/core/provider.ts";
import { isObject, type JsonObject } from "../../src/util/types.ts";
import { accepts } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import { caches } from "../request/cache.ts";
import { tierAskedOf } from "../service-tier.ts";
import { claudeOutputSchema, claudeThinking, DEFAULT_MAX_TOKENS, isClaude, resultContent } from "./claude.ts";
import { type Parts, systemPromptOf, turnsOf, turnsToMark } from "./turns.ts";

const CACHE_POINT = { cachePoint: { type: "default" } };
/** Without it, Bedrock holds a long argument back until all of it is written, and may time out meanwhile. */
const EAGER_STREAMING = "fine-grained-tool-streaming-2025-05-14";

export type ReasoningReplay = { signature: string } | { redactedContent: string };

function inputPart(block: InputBlock): JsonObject {
  if (block.type === "text") return { text: block.text };
  return { image: { format: block.mimeType.slice("image/".length), source: { bytes: block.data } } };
}

function withoutEmptyKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmptyKeys);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (key ? [[key, withoutEmptyKeys(item)]] : [])),
  );
}

function replyParts(block: ReplyBlock, model: ModelConfig): JsonObject[] {
  if (block.type === "text") return [{ text: block.text }];
  if (block.type === "toolCall") {
    return [{ toolUse: { toolUseId: block.id, name: block.name, input: withoutEmptyKeys(block.arguments) } }];
  }
  const replay = block.opaque as ReasoningReplay | undefined;
  if (replay && "redactedContent" in replay) return [{ reasoningContent: replay }];
  // Claude takes only signed reasoning, and the others only unsigned. An ARN does not say which it is.
  const id = baseModelOf(model);
  const signed = isClaude(model) || id.startsWith("arn:");
  if (signed ? !replay : id.includes("kimi-k3") || !block.thinking.trim()) return [];
  return [{ reasoningContent: { reasoningText: { text: block.thinking, ...(signed && replay) } } }];
}

const partsOf = byIdentity((message: ModelMessage, model: ModelConfig): Parts<JsonObject> => {
  if (message.role === "assistant") return { parts: message.content.flatMap((block) => replyParts(block, model)) };
  if (message.role === "user") return { parts: message.content.map(inputPart) };
  const { inside, trailing } = resultContent(message);
  // Other models refuse a status.
  const status = /claude|nova|^arn:/.test(baseModelOf(model)) ? (message.isError ? "error" : "success") : undefined;
  const toolResult = { toolUseId: message.toolCallId, content: inside.map(inputPart), status };
  return { parts: [{ toolResult }], trailing: trailing.map(inputPart) };
});

function modelFields(request: ModelRequest): object {
  const { model, thinking, tools } = request;
  if (isClaude(model)) {
    const eager = tools.length > 0 && accepts(model, "eagerStreaming");
    return { ...claudeThinking(request), ...(eager && { anthropic_beta: [EAGER_STREAMING] }) };
  }
  if (!thinking) return {};
  const name = baseModelOf(model);
  const effort = thinking === "off" ? "none" : thinking;
  if (/gpt-oss|kimi-k3\.\d|glm-5\.3/.test(name)) return { reasoning_effort: effort };
  return name.includes("gpt-") ? { reasoning: { effort } } : {};
}

export function bedrockBody(request: ModelRequest): object {
  const { model, output, temperature } = request;
  const claude = isClaude(model);
  const prompt = systemPromptOf(request);
  const system: JsonObject[] | undefined = prompt ? [{ text: prompt }] : undefined;
  const messages = turnsOf(request.messages, (message) => partsOf(message, model));
  if (claude && caches(request, "system")) system?.push(CACHE_POINT);
  if (claude && caches(request, "messages")) for (const turn of turnsToMark(messages)) turn.content.push(CACHE_POINT);
  const tools = request.tools.map(({ name, description, parameters }) => ({
    toolSpec: { name, description, inputSchema: { json: parameters } },
  }));
  const fields = modelFields(request);
  const tier = tierAskedOf(model);
  const jsonSchema = output?.type === "json_schema" && {
    name: output.name,
    schema: JSON.stringify(claudeOutputSchema(output.schema)),
  };
  return {
    inferenceConfig: { maxTokens: request.maxTokens ?? (claude ? DEFAULT_MAX_TOKENS : undefined), temperature },
    additionalModelRequestFields: Object.keys(fields).length > 0 ? fields : undefined,
    outputConfig: jsonSchema ? { textFormat: { type: "json_schema", structure: { jsonSchema } } } : undefined,
    serviceTier: tier && { type: tier },
    system,
    toolConfig: tools.length > 0 ? { tools } : undefined,
    messages,
  };
}
