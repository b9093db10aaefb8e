export type { SessionMetrics, TurnMetrics } from "./record.ts";
export { metrics, type MetricsOptions } from "./recorder.ts";
export { MetricsStore } from "./store.ts";
