import { OpenAI } from "openai/client";
import type { APIPromise } from "openai/core/api-promise";
import type { ReasoningEffort } from "openai/resources/shared";
import type { ImageBlock } from "../../src/core/messages.ts";
import type { ModelRequest, ThinkingLevel } from "../../src/core/provider.ts";
import { caches, hasBreakpoints } from "../request/cache.ts";
import { SDK_OPTIONS, sendWith, type Target } from "../wire/http.ts";

export function sendOpenAi(create: (client: OpenAI) => APIPromise<unknown>, target: Target): Promise<Response> {
  const { baseUrl: baseURL } = target.model;
  return sendWith((fetch) => create(new OpenAI({ ...SDK_OPTIONS, baseURL, fetch })).asResponse(), target);
}

export const BREAKPOINT = { prompt_cache_breakpoint: { mode: "explicit" } } as const;

/** Left to itself, OpenAI writes every prompt to its cache, and charges for that. */
export function cacheOptions(request: ModelRequest): { mode: "explicit" } | undefined {
  return hasBreakpoints(request.model) && !caches(request, "messages") ? { mode: "explicit" } : undefined;
}

export function dataUrl({ mimeType, data }: ImageBlock): string {
  return `data:${mimeType};base64,${data}`;
}

export function effortOf(level: ThinkingLevel): ReasoningEffort {
  return level === "off" ? "none" : level;
}
