import type { Price } from "../src/core/usage.ts";
import { oneLine } from "../src/util/text.ts";
import type { Env } from "../src/util/types.ts";

/** The price that `PHI_COST_PER_1K_TOKENS` sets for every model. Cached tokens cost as much as other input. */
export function flatPrice(env: Env, warn: (message: string) => void): Price | undefined {
  const text = env.PHI_COST_PER_1K_TOKENS?.trim();
  if (!text) return undefined;
  const rates = text.split(",").map((part) => (part.trim() ? Number(part) * 1000 : NaN));
  const [input = NaN, output = NaN] = rates;
  if (rates.length === 2 && rates.every((rate) => Number.isFinite(rate) && rate >= 0)) {
    return { input, output, fixed: true };
  }
  warn(`Ignored PHI_COST_PER_1K_TOKENS=${oneLine(text, 60)}. Give two prices in USD, as in 0.002,0.008.`);
  return undefined;
}
