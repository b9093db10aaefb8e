import { type Context, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import type { Hooks } from "../../core/hooks.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { isLoopback } from "../../util/http.ts";
import type { Env } from "../../util/types.ts";
import { VERSION } from "../../util/version.ts";
import { JobSpan } from "./job-span.ts";
import { type JobFacts, spanHooks } from "./spans.ts";

/** The SDK's own 10 s would be added to every run while a collector is down. */
const DEFAULT_TIMEOUT_MS = 2000;

export interface Tracing {
  hooks: Hooks;
  job: JobSpan;
  /** Sends the spans that are left, and throws if they did not arrive. */
  close(): Promise<void>;
}

/** Reads `a=1,b=2`, whose values are percent-encoded. */
function pairs(env: Env, name: string): Record<string, string> {
  const found = [...(env[name] ?? "").matchAll(/([^=,]+)=([^,]*)/g)];
  try {
    return Object.fromEntries(found.map(([, key = "", value = ""]) => [key.trim(), decodeURIComponent(value.trim())]));
  } catch (error) {
    throw new UsageError(`${name} has a stray "%". Write it as %25.`, { cause: error });
  }
}

/** Joins the trace of the pipeline that started this run, if it names one. */
function parentContext(env: Env): Context {
  const [, traceId, spanId, flags] = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/.exec(env.TRACEPARENT ?? "") ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true });
}

/** Exports spans as the standard `OTEL_` variables say. It registers nothing globally. */
export function startTracing(env: Env, facts: JobFacts): Tracing {
  const setting = (name: string): string | undefined =>
    env[`OTEL_EXPORTER_OTLP_TRACES_${name}`] || env[`OTEL_EXPORTER_OTLP_${name}`];
  const url =
    env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || `${env.OTEL_EXPORTER_OTLP_ENDPOINT?.replace(/\/$/, "")}/v1/traces`;
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? "")) {
    throw new UsageError("The OTLP endpoint must be an http or https URL, such as http://localhost:4318.");
  }
  if (setting("PROTOCOL") === "grpc") {
    throw new UsageError(
      "OTLP over gRPC is not supported. Use the collector's HTTP port with http/json or http/protobuf.",
    );
  }

  const Exporter = setting("PROTOCOL") === "http/protobuf" ? ProtobufExporter : JsonExporter;
  const exporter = new Exporter({
    url,
    headers: { ...pairs(env, "OTEL_EXPORTER_OTLP_HEADERS"), ...pairs(env, "OTEL_EXPORTER_OTLP_TRACES_HEADERS") },
    // The SDK would send even these to `HTTP_PROXY`.
    ...(url.startsWith("http:") && isLoopback(url) && { httpAgentOptions: { proxyEnv: {} } }),
    timeoutMillis: Number(setting("TIMEOUT")) > 0 ? Number(setting("TIMEOUT")) : DEFAULT_TIMEOUT_MS,
  });
  const resource = resourceFromAttributes({
    "service.name": "phi",
    "service.version": VERSION,
    ...(env.PHI_NODE_ID && { "service.instance.id": env.PHI_NODE_ID }),
    ...pairs(env, "OTEL_RESOURCE_ATTRIBUTES"),
    ...(env.OTEL_SERVICE_NAME && { "service.name": env.OTEL_SERVICE_NAME }),
  });
  const provider = new TracerProvider({
    resource: defaultResource().merge(resource),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });
  const capture = env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "";
  const tracer = provider.getTracer("phi", VERSION);
  const options = {
    ...facts,
    parent: parentContext(env),
    withContent: /^(true|span_only|span_and_event)$/i.test(capture),
  };
  const job = new JobSpan(tracer, options);
  return {
    hooks: spanHooks(tracer, options),
    job,
    async close() {
      job.end();
      await provider.shutdown().catch((error: unknown) => {
        throw new Error(`${new URL(url).origin} did not take the spans: ${messageOf(error)}`, { cause: error });
      });
    },
  };
}
