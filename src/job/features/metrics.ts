import { messageOf } from "../../core/errors.ts";
import type { Hooks } from "../../core/hooks.ts";
import { metricsEnabled, tracingEnabled } from "../../metrics/environment.ts";
import type { Feature, JobSetup } from "../feature.ts";
import { recordMetrics } from "../metrics.ts";
import { labelOf } from "../settings/session.ts";

/** Tracing that cannot start or deliver is a warning, never a failed job. */
async function tracingHooks({ host, resources }: JobSetup): Promise<Hooks> {
  const warn = (error: unknown): void => host.notice({ level: "warning", message: `No trace: ${messageOf(error)}` });
  try {
    const tracing = (await import("../../metrics/otlp.ts")).startTracing(host.env);
    resources.defer(() => tracing.close().catch(warn));
    return tracing.hooks;
  } catch (error) {
    warn(error);
    return {};
  }
}

export const metricsFeature: Feature = async (job) => {
  const { settings, host, safety, session } = job;
  const enabled = metricsEnabled(host.env);
  const labels = settings.meta.map(labelOf).map(([key, value]) => [key, safety.mask(value)] as const);
  // The figures are collected even where they are not stored, since a report shows them.
  const recorder = recordMetrics({
    env: host.env,
    session,
    store: enabled && session !== undefined,
    custom: Object.fromEntries(labels),
    onRecord: (record) => (job.metrics = record),
  });
  return {
    agent: { hooks: [recorder.hooks, ...(tracingEnabled(host.env) ? [await tracingHooks(job)] : [])] },
    async finish({ outcome }) {
      await recorder.correct(outcome);
      if (enabled && job.metrics) host.onMetrics?.(job.metrics);
    },
  };
};
