import * as z from "zod";
import { OPTIONAL_FIELDS, THINKING_FORMATS } from "../../providers/compat.ts";
import { THINKING_LEVELS } from "../core/provider.ts";
import { didYouMean } from "../util/validation.ts";
import { choice, count, duration, text } from "./schemas.ts";

export function fields<Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown key ${issue.keys[0]}.${didYouMean(issue.keys[0] ?? "", Object.keys(shape))}`
        : undefined,
  });
}

// No return type: `ProviderEntry` is inferred from the schema.
function entrySchema() {
  const rate = z.number().nonnegative();
  const flag = z.boolean();
  const compat = fields({
    auth: z.string().regex(/^[\w-]+$/, "expected bearer, none or the name of a header"),
    extraBody: z.record(z.string(), z.unknown()),
    shortCallIds: flag,
    omit: z.array(choice(OPTIONAL_FIELDS)),
    serviceTiers: flag,
    maxCompletionTokens: flag,
    developerRole: flag,
    noStreamOptions: flag,
    thinkingFormat: choice(THINKING_FORMATS),
    reasoningReplay: choice(["required", "chunks", "refused"]),
    bridgeToolResults: flag,
    cacheControl: flag,
    cacheKey: z.string().regex(/^[\w-]+$/, "expected body or the name of a header"),
    reportsCost: flag,
    region: text(),
    profile: text(),
    project: text(),
  });
  const facts = {
    baseModel: text(),
    cacheLifetime: duration(),
    contextWindow: count(),
    maxOutputTokens: count(),
    cost: fields({ input: rate, output: rate, cacheRead: rate.optional(), cacheWrite: rate.optional() }),
    images: flag,
    structuredOutput: flag,
    thinkingLevels: z.array(choice(THINKING_LEVELS)),
    compat: compat.partial(),
  };
  return fields({
    ...facts,
    api: text(),
    baseUrl: text(),
    apiKey: text(),
    tokenCommand: text(),
    headers: z.record(z.string(), text()),
    models: z.record(z.string(), fields(facts).partial()),
  }).partial();
}

/** A backend of the user's own, or changes to a built-in one. `${NAME}` is expanded only if it is used. */
export type ProviderEntry = z.output<ReturnType<typeof entrySchema>>;

export function providerEntries(): z.ZodType<Record<string, ProviderEntry>> {
  return z.record(z.string().regex(/^[\w.-]+$/), entrySchema());
}
