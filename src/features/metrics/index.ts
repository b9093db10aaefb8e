import type { Hooks } from "../../core/hooks.ts";
import type { CommandUi, Conversation, ConversationPlugin } from "../../job/conversation.ts";
import type { JobContext, JobEnvironment, JobPlugin } from "../../job/feature.ts";
import type { FigureStore } from "../../job/figures.ts";
import { labelOf } from "../../settings/core.ts";
import { messageOf } from "../../util/errors.ts";
import type { Feature } from "../feature.ts";
import { metricsEnabled, tracingEnabled } from "./environment.ts";
import { figuresOf } from "./figures.ts";
import type { SessionMetrics } from "./record.ts";
import { recordMetrics } from "./recorder.ts";
import { MetricsStore } from "./store.ts";

/** Tracing that cannot start or deliver is a warning, never a failed job. */
async function tracingHooks({ environment, resources }: JobContext): Promise<Hooks> {
  const warn = (error: unknown): void =>
    environment.notice({ level: "warning", message: `No trace: ${messageOf(error)}` });
  try {
    const tracing = (await import("./otlp.ts")).startTracing(environment.env);
    resources.defer(() => tracing.close().catch(warn));
    return tracing.hooks;
  } catch (error) {
    warn(error);
    return {};
  }
}

async function open(job: JobContext): Promise<JobPlugin> {
  const { settings, environment, safety, session } = job;
  const enabled = metricsEnabled(environment.env);
  const labels = settings.meta.map(labelOf).map(([key, value]) => [key, safety.mask(value)] as const);
  let latest: SessionMetrics | undefined;
  // The figures are collected even where they are not stored, since a report shows them.
  const recorder = recordMetrics({
    env: environment.env,
    session,
    store: enabled && session !== undefined,
    custom: Object.fromEntries(labels),
    onRecord: (record) => (latest = record),
  });
  return {
    agent: { hooks: [recorder.hooks, ...(tracingEnabled(environment.env) ? [await tracingHooks(job)] : [])] },
    figures: () => latest && { ...figuresOf(latest), record: enabled ? latest : undefined },
    finish: ({ outcome }) => recorder.correct(outcome),
  };
}

async function storeFor(environment: JobEnvironment): Promise<FigureStore> {
  const { env } = environment;
  const store = new MetricsStore(env, (message) => environment.notice({ level: "warning", message }));
  return {
    load: (id) => store.loadOrWarn(id).then((record) => record && figuresOf(record)),
    import: async (record, source) => (metricsEnabled(env) ? store.saveForeign(record, source) : undefined),
  };
}

async function attach(conversation: Conversation): Promise<ConversationPlugin> {
  async function run(ui: CommandUi): Promise<void> {
    const record = conversation.figures?.record as SessionMetrics | undefined;
    if (record) ui.show((await import("./text.ts")).showText(record));
    else ui.notice("info", "This session has no metrics yet.");
  }
  return { commands: [{ name: "metrics", description: "Show this session's time, tokens and cost", run }] };
}

export default {
  commands: { metrics: async () => (await import("./command.ts")).metricsCommand },
  open,
  attach,
  figureStore: storeFor,
} satisfies Feature;
