import type * as Api from "@google/genai";
import { type InputBlock, type ModelMessage, type ReplyBlock, textOf } from "../../src/core/messages.ts";
import { baseModelOf, type ModelRequest } from "../../src/core/provider.ts";
import { mapSchema } from "../../src/util/json-schema.ts";
import { accepts } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import { plainNode } from "../request/schema.ts";
import { NO_SIGNATURE, type Parts, THINKING_BUDGETS, turnsOf } from "./turns.ts";

const MIN_PRO_BUDGET = 128;

/** Before Gemini 3 there were no levels, no call ids and no images in results. */
function isEarly(id: string): boolean {
  return /gemini-[12]\./.test(id);
}

function inputPart(block: InputBlock): Api.Part {
  return block.type === "text" ? { text: block.text } : { inlineData: { mimeType: block.mimeType, data: block.data } };
}

function replyParts(content: readonly ReplyBlock[], early: boolean): Api.Part[] {
  const foreign = !early && !content.some((block) => block.type === "toolCall" && block.opaque);
  return content.flatMap((block): Api.Part[] => {
    const thoughtSignature = block.opaque as string | undefined;
    if (block.type === "text") return [{ text: block.text, thoughtSignature }];
    if (block.type === "thinking") {
      return thoughtSignature ? [{ text: block.thinking, thought: true, thoughtSignature }] : [];
    }
    const functionCall = { id: early ? undefined : block.id, name: block.name, args: block.arguments };
    return [{ functionCall, thoughtSignature: foreign ? NO_SIGNATURE : thoughtSignature }];
  });
}

const partsOf = byIdentity((message: ModelMessage, early: boolean): Parts<Api.Part> => {
  if (message.role === "assistant") return { parts: replyParts(message.content, early) };
  if (message.role === "user") return { parts: message.content.map(inputPart) };
  const images = message.content.filter((block) => block.type === "image").map(inputPart);
  const response = { [message.isError ? "error" : "output"]: textOf(message, "\n") || "(see the image)" };
  const result = { name: message.toolName, response };
  if (early) return { parts: [{ functionResponse: result }], trailing: images };
  return { parts: [{ functionResponse: { id: message.toolCallId, ...result, ...(images[0] && { parts: images }) } }] };
});

/** The answers to a turn's calls are a turn of their own, with nothing else in it. */
export function contentsOf({ model, messages }: ModelRequest): Api.Content[] {
  const early = isEarly(baseModelOf(model));
  return turnsOf(messages, (message) => partsOf(message, early)).flatMap(({ role, content }) => {
    if (role === "assistant") return [{ role: "model", parts: content }];
    const results = content.findLastIndex((part) => part.functionResponse) + 1;
    const groups = [content.slice(0, results), content.slice(results)];
    return groups.filter((parts) => parts.length > 0).map((parts) => ({ role, parts }));
  });
}

function thinkingConfig({ model, thinking }: ModelRequest): Api.ThinkingConfig | undefined {
  const name = baseModelOf(model);
  const includeThoughts = accepts(model, "reasoningSummary") || undefined;
  // Not all of the early models think by default.
  if (!thinking) return model.thinkingLevels?.length && !isEarly(name) ? { includeThoughts } : undefined;
  if (isEarly(name)) {
    const thinkingBudget = Math.max(THINKING_BUDGETS[thinking], name.includes("pro") ? MIN_PRO_BUDGET : 0);
    return { includeThoughts: thinkingBudget > 0 && includeThoughts, thinkingBudget };
  }
  const level = thinking === "off" ? "low" : /^(xhigh|max)$/.test(thinking) ? "high" : thinking;
  return { includeThoughts, thinkingLevel: level.toUpperCase() as Api.ThinkingLevel };
}

export function configOf(request: ModelRequest): Api.GenerateContentConfig {
  const { system, output, temperature } = request;
  const functionDeclarations = request.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parametersJsonSchema: parameters,
  }));
  return {
    systemInstruction: system || undefined,
    maxOutputTokens: request.maxTokens,
    temperature,
    thinkingConfig: thinkingConfig(request),
    tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : undefined,
    responseMimeType: output && output.type !== "text" ? "application/json" : undefined,
    responseJsonSchema: output?.type === "json_schema" ? mapSchema(output.schema, plainNode) : undefined,
    // Either would have the SDK send requests of its own.
    automaticContinuation: false,
    automaticFunctionCalling: { disable: true },
  };
}
