import type { InputBlock, ModelMessage, ReplyBlock } from "../../src/core/messages.ts";
import type { ModelRequest } from "../../src/core/provider.ts";
import { isObject, type JsonObject } from "../../src/util/types.ts";
import { byIdentity } from "../memo.ts";
import { caches } from "../request/prepare.ts";
import { claudeOutputSchema, claudeThinking, DEFAULT_MAX_TOKENS, resultContent } from "./claude.ts";
import { type Parts, systemPromptOf, turnsOf } from "./turns.ts";

const CACHE_POINT = { cachePoint: { type: "default" } };

export type ReasoningReplay = { signature: string } | { redactedContent: string };

function isClaude(id: string): boolean {
  return id.includes("claude");
}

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

function replyParts(block: ReplyBlock, id: string): JsonObject[] {
  if (block.type === "text") return [{ text: block.text }];
  if (block.type === "toolCall") {
    return [{ toolUse: { toolUseId: block.id, name: block.name, input: withoutEmptyKeys(block.arguments) } }];
  }
  const replay = block.opaque as ReasoningReplay | undefined;
  if (replay && "redactedContent" in replay) return [{ reasoningContent: replay }];
  // Claude takes only signed reasoning, and the others only unsigned. An ARN does not say which it is.
  const signed = isClaude(id) || id.startsWith("arn:");
  if (signed ? !replay : id.includes("kimi-k3") || !block.thinking.trim()) return [];
  return [{ reasoningContent: { reasoningText: { text: block.thinking, ...(signed && replay) } } }];
}

const partsOf = byIdentity((message: ModelMessage, id: string): Parts<JsonObject> => {
  if (message.role === "assistant") return { parts: message.content.flatMap((block) => replyParts(block, id)) };
  if (message.role === "user") return { parts: message.content.map(inputPart) };
  const { inside, trailing } = resultContent(message);
  // Other models refuse a status.
  const status = /claude|nova|^arn:/.test(id) ? (message.isError ? "error" : "success") : undefined;
  const toolResult = { toolUseId: message.toolCallId, content: inside.map(inputPart), status };
  return { parts: [{ toolResult }], trailing: trailing.map(inputPart) };
});

function modelFields(request: ModelRequest): object {
  const { model, thinking = "off" } = request;
  if (isClaude(model.id)) return claudeThinking(request);
  if (thinking === "off") return {};
  if (model.id.includes("gpt-oss")) return { reasoning_effort: thinking };
  return model.id.includes("gpt-") ? { reasoning: { effort: thinking } } : {};
}

export function bedrockBody(request: ModelRequest): object {
  const { model, output, temperature } = request;
  const claude = isClaude(model.id);
  const prompt = systemPromptOf(request);
  const system: JsonObject[] | undefined = prompt ? [{ text: prompt }] : undefined;
  const messages = turnsOf(request.messages, (message) => partsOf(message, model.id));
  if (claude && caches(request, "system")) system?.push(CACHE_POINT);
  if (claude && caches(request, "messages")) messages.at(-1)?.content.push(CACHE_POINT);
  const tools = request.tools.map(({ name, description, parameters }) => ({
    toolSpec: { name, description, inputSchema: { json: parameters } },
  }));
  const fields = modelFields(request);
  const jsonSchema = output?.type === "json_schema" && {
    name: output.name,
    schema: JSON.stringify(claudeOutputSchema(output.schema)),
  };
  return {
    inferenceConfig: { maxTokens: request.maxTokens ?? (claude ? DEFAULT_MAX_TOKENS : undefined), temperature },
    additionalModelRequestFields: Object.keys(fields).length > 0 ? fields : undefined,
    outputConfig: jsonSchema ? { textFormat: { type: "json_schema", structure: { jsonSchema } } } : undefined,
    system,
    toolConfig: tools.length > 0 ? { tools } : undefined,
    messages,
  };
}
