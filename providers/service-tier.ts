import type { ModelConfig } from "../src/core/provider.ts";
import type { Billing } from "../src/core/usage.ts";
import { compatOf } from "./compat.ts";

const FLEX_FACTOR = 0.5;

/** What the priority tier costs, by protocol or model. phi never asks for it, but `extraBody` or an account may. */
const PRIORITY_FACTORS: readonly [RegExp, number][] = [
  [/ gpt-5\.5$/, 2.5],
  [/^google/, 1.8],
  [/^bedrock/, 1.75],
  [/openai/, 2],
];

/** `flex` if the request is to ask for that tier. */
export function tierAskedOf(model: ModelConfig): "flex" | undefined {
  return model.serviceTier === "flex" && compatOf(model).serviceTiers ? "flex" : undefined;
}

/** The price of the tier that a reply names, which need not be the one that was asked for. */
export function billingAt(model: ModelConfig, served: string | null | undefined): Billing | undefined {
  if (!served || !compatOf(model).serviceTiers) return undefined;
  if (/flex$/i.test(served)) return { factor: FLEX_FACTOR };
  if (!/(priority|^fast)$/i.test(served)) return undefined;
  return { factor: PRIORITY_FACTORS.find(([pattern]) => pattern.test(`${model.api} ${model.id}`))?.[1] };
}
