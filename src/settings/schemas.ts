import * as z from "zod";
import { didYouMean } from "../util/validation.ts";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*/g;
/** A timer cannot wait much longer. */
const MAX_DURATION_MS = 24 * 86_400_000;
const SUFFIXES: Record<string, number> = { "": 1, k: 1e3, m: 1e6 };

/** A schema for a value that is text on the command line, and text or a number in YAML. */
export function scalar<Value>(expected: string, read: (text: string) => Value | undefined): z.ZodType<Value> {
  return z.union([z.string(), z.number()], `expected ${expected}`).transform((given, context) => {
    const value = read(String(given));
    if (value !== undefined) return value;
    context.addIssue(`expected ${expected}, not "${given}"`);
    return z.NEVER;
  });
}

export function text(): z.ZodType<string> {
  return scalar("some text", (given) => (given.trim() ? given : undefined));
}

/** A whole number, perhaps written as `200k` or `10M`. */
export function count(min: number = 1): z.ZodType<number> {
  return scalar(`a whole number from ${min}`, (given) => {
    const [, digits, suffix = ""] = /^(\d[\d_]*(?:\.\d+)?)([km]?)$/.exec(given.trim().toLowerCase()) ?? [];
    const value = Number((Number(digits?.replaceAll("_", "")) * (SUFFIXES[suffix] ?? 1)).toFixed(6));
    return Number.isSafeInteger(value) && value >= min ? value : undefined;
  });
}

export function dollars(): z.ZodType<number> {
  return scalar("an amount in USD such as 0.50", (given) => {
    const amount = Number(/^\$?(\d*\.?\d+)$/.exec(given.trim())?.[1]);
    return amount > 0 ? amount : undefined;
  });
}

/** In milliseconds. A bare number is seconds. */
export function duration(): z.ZodType<number> {
  return scalar("a duration such as 90s, 10m or 1h30m, up to 24d", (given) => {
    const written = given
      .trim()
      .toLowerCase()
      .replace(/^[\d.]+$/, "$&s");
    let total = 0;
    for (const [, amount, unit = ""] of written.matchAll(DURATION_PART)) total += Number(amount) * (UNIT_MS[unit] ?? 0);
    return total >= 1 && total <= MAX_DURATION_MS && !written.replace(DURATION_PART, "")
      ? Math.round(total)
      : undefined;
  });
}

export function choice<const Name extends string>(names: readonly Name[]): z.ZodType<Name> {
  const error = ({ input }: { input: unknown }): string =>
    `expected one of ${names.join(", ")}.${didYouMean(String(input), names)}`;
  return z.preprocess(
    (given) => (typeof given === "string" ? given.trim().toLowerCase() : given),
    z.enum(names, { error }),
  );
}

/** `a,b` or a YAML list. */
export function names(): z.ZodType<string[]> {
  const split = (given: string | string[]): string[] =>
    [given].flat().flatMap((part) => part.split(/[\s,]+/).filter(Boolean));
  return z.union([z.string(), z.array(z.string())], "expected names such as a,b").transform(split);
}

/** `NAME: VALUE`. The value is never echoed, as it is often a secret. */
export function header(): z.ZodType<string> {
  return z.string().regex(/^\s*[\w!#$%&'*+.^`|~-]+\s*:[^\r\n]*$/, "expected a header such as 'NAME: VALUE'");
}

export function httpUrl(): z.ZodType<string> {
  return scalar("a URL that starts with http:// or https://", (given) =>
    /^https?:$/.test(URL.parse(given)?.protocol ?? "") ? given.trim() : undefined,
  );
}
