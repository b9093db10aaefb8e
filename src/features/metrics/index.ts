import { newSessionId } from "../../core/session-id.ts";
import type { CommandUi, Conversation, ConversationPlugin } from "../../job/conversation.ts";
import type { JobContext, JobEnvironment, JobPlugin } from "../../job/feature.ts";
import type { FigureStore } from "../../job/figures.ts";
import { labelsOf, repositoryOf } from "../../job/provenance.ts";
import { messageOf } from "../../util/errors.ts";
import type { Feature } from "../feature.ts";
import { metricsEnabled, tracingEnabled } from "./environment.ts";
import { figuresOf } from "./figures.ts";
import type { Tracing } from "./otlp.ts";
import type { SessionMetrics } from "./record.ts";
import { recordMetrics } from "./recorder.ts";
import type { JobFacts } from "./spans.ts";
import { MetricsStore } from "./store.ts";

/** What a job's tries share, by the base that they start from. */
const bases = new WeakMap<JobContext, { tracing?: Tracing; jobId?: string }>();

/** Tracing that cannot start or deliver is a warning, never a failed job. */
async function openTracing({ environment, resources }: JobContext, facts: JobFacts): Promise<Tracing | undefined> {
  const warn = (error: unknown): void =>
    environment.notice({ level: "warning", message: `No trace: ${messageOf(error)}` });
  try {
    const tracing = (await import("./otlp.ts")).startTracing(environment.env, facts);
    resources.defer(() => tracing.close().catch(warn));
    return tracing;
  } catch (error) {
    warn(error);
    return undefined;
  }
}

async function open(job: JobContext): Promise<JobPlugin> {
  const { environment, session, role } = job;
  const enabled = metricsEnabled(environment.env);
  const [labels, repository] = [labelsOf(job), repositoryOf(job)];
  const base = role && bases.get(role.base);
  const tracing = !base && tracingEnabled(environment.env) ? await openTracing(job, { labels, repository }) : undefined;
  bases.set(job, { tracing });
  const spans = role ? base?.tracing?.job.hooksForTry(role.number) : tracing?.hooks;
  let latest: SessionMetrics | undefined;
  // The figures are collected even where they are not stored, since a report shows them.
  const recorder = recordMetrics({
    env: environment.env,
    session,
    store: enabled && session !== undefined,
    custom: labels,
    repository,
    try: base && { job_id: (base.jobId ??= session?.id ?? newSessionId()), try_number: role.number },
    onRecord: (record) => (latest = record),
  });
  return {
    agent: { hooks: [recorder.hooks, spans ?? {}] },
    figures: () => latest && { ...figuresOf(latest), record: enabled ? latest : undefined },
    finish(result) {
      base?.tracing?.job.addTry(result);
      return recorder.correct(result.outcome);
    },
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
  preparesTries: true,
} satisfies Feature;
