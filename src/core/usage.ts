/** Token counts. `input`, `cacheRead`, `cacheWrite` and `output` are disjoint, and `totalTokens` is their sum. */
export interface Usage {
  input: number;
  output: number;
  /** The part of `output` that went into thinking. */
  reasoning: number;
  cacheRead: number;
  cacheWrite: number;
  totalTokens: number;
}

/** USD per million tokens. A cache rate that is absent is the `input` rate. */
export interface Rates {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface Price extends Rates {
  /** In rising order: rates for a whole request whose input, cached or not, is above a size. */
  tiers?: (Rates & { inputTokensAbove: number })[];
  /** These rates hold whatever a reply says of its own price. */
  fixed?: boolean;
}

/** What a reply says of its own price. */
export interface Billing {
  /** In USD. */
  cost?: number;
  /** The price of the service tier that served it, as a multiple of the standard one. */
  factor?: number;
}

/** What model calls used. `cost` is in USD, and null once any part of it is unknown. */
export interface Spend {
  usage: Usage;
  cost: number | null;
}

export function usageOf(counts: Partial<Omit<Usage, "totalTokens">> = {}): Usage {
  const { input = 0, output = 0, reasoning = 0, cacheRead = 0, cacheWrite = 0 } = counts;
  return { input, output, reasoning, cacheRead, cacheWrite, totalTokens: input + output + cacheRead + cacheWrite };
}

export function noSpend(): Spend {
  return { usage: usageOf(), cost: 0 };
}

const COUNTS = ["input", "output", "reasoning", "cacheRead", "cacheWrite"] as const;

/** With a `sign` of -1, `b` is subtracted. */
export function addUsage(a: Usage, b: Usage, sign: 1 | -1 = 1): Usage {
  return usageOf(Object.fromEntries(COUNTS.map((key) => [key, a[key] + sign * b[key]])));
}

export function addSpend(a: Spend, b: Spend, sign: 1 | -1 = 1): Spend {
  const usage = addUsage(a.usage, b.usage, sign);
  return { usage, cost: a.cost === null || b.cost === null ? null : a.cost + sign * b.cost };
}

/** All the tokens that were sent, cached or not. */
export function inputTokens(usage: Usage): number {
  return usage.input + usage.cacheRead + usage.cacheWrite;
}

/** The spend of one model call. */
export function spendOf(usage: Usage | undefined, price: Price | undefined, billing?: Billing): Spend {
  const { cost, factor = 1 } = (!price?.fixed && billing) || {};
  if (cost !== undefined || !usage || !price) return { usage: usage ?? usageOf(), cost: cost ?? null };
  const rates: Rates = price.tiers?.findLast((tier) => inputTokens(usage) > tier.inputTokensAbove) ?? price;
  const microdollars =
    usage.input * rates.input +
    usage.output * rates.output +
    usage.cacheRead * (rates.cacheRead ?? rates.input) +
    usage.cacheWrite * (rates.cacheWrite ?? rates.input);
  return { usage, cost: (factor * microdollars) / 1e6 };
}
