import { OpenAI } from "openai/client";
import type { ImageBlock } from "../../src/core/messages.ts";
import type { ThinkingLevel } from "../../src/core/provider.ts";
import { NO_KEY, postWith, type Target, withExtraBody } from "../wire/http.ts";

export function postOpenAi(path: string, fields: object, target: Target): Promise<Response> {
  const options = { baseURL: target.model.baseUrl, apiKey: NO_KEY, maxRetries: 0, logLevel: "off" } as const;
  const body = withExtraBody(fields, target.model);
  return postWith((fetch) => new OpenAI({ ...options, fetch }).post(path, { body }).asResponse(), target);
}

export function dataUrl({ mimeType, data }: ImageBlock): string {
  return `data:${mimeType};base64,${data}`;
}

export function effortOf(level: ThinkingLevel): string {
  return level === "off" ? "none" : level;
}
