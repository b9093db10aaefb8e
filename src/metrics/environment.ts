import { oneLine } from "../core/text.ts";
import type { Env } from "../core/types.ts";
import type { Price } from "../core/usage.ts";

export function metricsEnabled(env: Env): boolean {
  return !/^(false|0|no|off|)$/i.test(env.PHI_METRICS_ENABLED?.trim() ?? "on");
}

/** The price that `PHI_COST_PER_1K_TOKENS` sets for every model. Cached tokens cost as much as other input. */
export function flatPrice(env: Env, warn: (message: string) => void): Price | undefined {
  const text = env.PHI_COST_PER_1K_TOKENS?.trim();
  if (!text) return undefined;
  const rates = text.split(",").map((part) => (part.trim() ? Number(part) * 1000 : NaN));
  const [input = NaN, output = NaN] = rates;
  if (rates.length === 2 && rates.every((rate) => Number.isFinite(rate) && rate >= 0)) return { input, output };
  warn(`Ignored PHI_COST_PER_1K_TOKENS=${oneLine(text, 60)}. Give two prices in USD, as in 0.002,0.008.`);
  return undefined;
}

export function tracingEnabled(env: Env): boolean {
  const exporters = (env.OTEL_TRACES_EXPORTER || "otlp").toLowerCase().split(",");
  const wanted = exporters.some((name) => name.trim() === "otlp") && env.OTEL_SDK_DISABLED?.toLowerCase() !== "true";
  return wanted && Boolean(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT);
}
