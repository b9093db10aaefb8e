import { baseModelOf, type ModelConfig, type ModelRequest } from "../../src/core/provider.ts";
import { accepts } from "../compat.ts";
import { fingerprint } from "./json.ts";

/** Whether a part of the request is to be marked for caching. */
export function caches({ model, cache = "auto" }: ModelRequest, part: "system" | "tools" | "messages"): boolean {
  return accepts(model, "cacheMarks") && (typeof cache === "string" ? cache === "auto" : cache[part] === true);
}

/** The same for all requests that begin alike, whichever job they belong to. */
export function prefixKey({ model, system, tools }: ModelRequest): string {
  return `phi-${fingerprint([model.id, system, ...tools.map(({ name }) => name)].join("\n"))}`;
}

/** Has the backend route the request to a machine that is likely to hold its prefix. */
export function cacheKey(request: ModelRequest): string | undefined {
  return request.cache !== "disabled" && accepts(request.model, "cacheKey") ? prefixKey(request) : undefined;
}

/** From GPT-5.6 on, a cache write costs extra, and a prefix is found only where a breakpoint was set. */
export function hasBreakpoints(model: ModelConfig): boolean {
  return Number(/^gpt-(\d+(?:\.\d+)?)/.exec(baseModelOf(model))?.[1]) >= 5.6 && accepts(model, "cacheMarks");
}
