import type { Env } from "../../util/types.ts";

export function metricsEnabled(env: Env): boolean {
  return !/^(false|0|no|off|)$/i.test(env.PHI_METRICS_ENABLED?.trim() ?? "on");
}

export function tracingEnabled(env: Env): boolean {
  const exporters = (env.OTEL_TRACES_EXPORTER || "otlp").toLowerCase().split(",");
  const wanted = exporters.some((name) => name.trim() === "otlp") && env.OTEL_SDK_DISABLED?.toLowerCase() !== "true";
  return wanted && Boolean(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT);
}
