import { z } from "zod";
import { isObject } from "../../../../src/util/types.ts";
import { versionOf } from "../protocol.ts";
import { demand } from "../rules.ts";
import type { Failure } from "../script.ts";

// What Chat Completions and Responses have in common.

export const effort = z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);

export const breakpoint = { prompt_cache_breakpoint: z.strictObject({ mode: z.literal("explicit") }).optional() };
export const tierAndCache = {
  service_tier: z.enum(["auto", "default", "flex", "priority"]).optional(),
  prompt_cache_key: z.string().max(64).optional(),
  prompt_cache_options: z.strictObject({ mode: z.enum(["implicit", "explicit"]) }).optional(),
};

export function checkBreakpoints(model: string, raw: string): void {
  const [field] = /(?<=")prompt_cache_(options|breakpoint)(?=":)/.exec(raw) ?? [];
  demand(!(field && versionOf("gpt", model) < 5.6), `${field} is not supported on this model`);
}

export function openAiError({ status, message, type, code }: Failure): object {
  const usual = status >= 500 ? "server_error" : status === 429 ? "rate_limit_exceeded" : "invalid_request_error";
  return {
    message,
    type: type ?? usual,
    param: null,
    code: code ?? (usual === "invalid_request_error" ? null : usual),
  };
}

/** Strict mode needs every node typed, and every object closed with all its properties required. */
export function checkStrictSchema(schema: unknown): void {
  if (!isObject(schema)) return;
  const { type, anyOf, $ref, $defs, items, properties, required, additionalProperties } = schema;
  demand(type ?? anyOf ?? $ref, "Invalid schema: every node must have a 'type' key");
  if (type === "object") {
    demand(additionalProperties === false, "Invalid schema: 'additionalProperties' is required to be false");
    for (const key of Object.keys(properties ?? {})) {
      demand(Array.isArray(required) && required.includes(key), `Invalid schema: 'required' is missing '${key}'`);
    }
  }
  [items, ...[properties, anyOf, $defs].flatMap((group): unknown[] => Object.values(group ?? {}))].forEach(
    checkStrictSchema,
  );
}
