import { flatPrice } from "../../../providers/flat-price.ts";
import type { Outcome } from "../../core/events.ts";
import type { Hooks, RunContext } from "../../core/hooks.ts";
import type { Session } from "../../session/session.ts";
import { fileProblem } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import { collectMetrics, type CustomData, type TryFacts } from "./collector.ts";
import { metricsEnabled } from "./environment.ts";
import { factsOf, type SessionMetrics } from "./record.ts";
import { metricsInLog, MetricsStore, NOTE_KIND } from "./store.ts";

export interface MetricsOptions extends CustomData {
  /** Where `PHI_HOME`, `PHI_METRICS_ENABLED`, `PHI_NODE_ID` and `PHI_COST_PER_1K_TOKENS` are read. */
  env?: Env;
  /** Each turn's figures also go into this session's log, so that they survive a crash. */
  session?: Session;
  /** False writes nothing. True by default, unless `PHI_METRICS_ENABLED` says otherwise. */
  store?: boolean;
  /** Gets the session's whole record at each stop, stored or not. */
  onRecord?(record: SessionMetrics): void;
}

export interface MetricsRecorder {
  hooks: Hooks;
  /** Replaces the last run's outcome, for a job that failed after its run had ended. */
  correct(outcome: Outcome): Promise<void>;
}

/** Hooks that keep the figures of every run, for `phi metrics` and for `onRecord`. */
export function metrics(options: MetricsOptions = {}): Hooks {
  return recordMetrics(options).hooks;
}

export function recordMetrics(options: MetricsOptions & { try?: TryFacts }): MetricsRecorder {
  const { env = process.env, session } = options;
  const store = (options.store ?? metricsEnabled(env)) ? new MetricsStore(env) : undefined;
  const warnings: string[] = [];
  let latest: SessionMetrics | undefined;

  async function storedRecord(id: string): Promise<SessionMetrics | undefined> {
    if (id !== session?.id) return store?.readFile(id);
    const logged = await metricsInLog(session.records);
    if (logged) return logged;
    // The log has to hold every turn, so it takes over those that were kept without it.
    const filed = await store?.readFile(id);
    for (const turn of filed?.turns ?? []) await session.note(NOTE_KIND, { turn });
    return filed;
  }

  function save(record: SessionMetrics, run?: RunContext): void {
    latest = record;
    try {
      store?.save(record);
    } catch (error) {
      run?.notice("warning", `The metrics of session ${record.session_id} were not saved: ${fileProblem(error)}.`);
    }
    options.onRecord?.(record);
  }

  const hooks = collectMetrics({
    ...options,
    nodeId: env.PHI_NODE_ID ?? "",
    parentSessionId: session?.parentId,
    price: flatPrice(env, (warning) => warnings.push(warning)),
    async earlier(run) {
      for (const warning of warnings.splice(0)) run.notice("warning", warning);
      const record = latest?.session_id === run.sessionId ? latest : await storedRecord(run.sessionId);
      if (run.sessionId === session?.id) store?.begin(run.sessionId);
      return record;
    },
    journal: (entry, run) => (store && run.sessionId === session?.id ? session.note(NOTE_KIND, entry) : undefined),
    save,
  });
  return {
    hooks,
    async correct(outcome) {
      if (!latest || latest.outcome === outcome) return;
      const record = { ...latest, outcome };
      if (store && record.session_id === session?.id) await session.note(NOTE_KIND, { facts: factsOf(record) });
      save(record);
    },
  };
}
