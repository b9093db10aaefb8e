import { CODING_LIMITS, CODING_RETRIES } from "../../agent/coding-agent.ts";
import { count, dollars, duration } from "./schemas.ts";
import { option } from "./setting.ts";

export const LIMIT_SETTINGS = {
  maxTurns: option(count, {
    value: "N",
    help: "The most model calls, those of sub-agents included",
    default: CODING_LIMITS.maxTurns,
  }),
  maxTokens: option(count, {
    value: "N",
    help: "The most input and output tokens; cache reads do not count",
    default: CODING_LIMITS.maxTotalTokens,
    shownDefault: "10M",
  }),
  maxCost: option(dollars, { value: "USD", help: "Start no model call once this much is spent" }),
  timeout: option(duration, {
    value: "DURATION",
    help: "The longest that the job may take",
    default: CODING_LIMITS.maxDurationMs,
    shownDefault: "1h",
  }),
  idleTimeout: option(duration, {
    value: "DURATION",
    help: "Try again when the model is silent for this long",
    shownDefault: "5m",
  }),
  retries: option(() => count(0), {
    value: "N",
    help: "How often to try a failed model call again",
    default: CODING_RETRIES,
  }),
};
