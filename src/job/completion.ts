import type { Ending } from "../core/events.ts";
import type { RunContext, StoppingDecision } from "../core/hooks.ts";
import { textOf, toolCallsOf } from "../core/messages.ts";
import { plural } from "../util/text.ts";
import type { JobContext, JobPlugin } from "./feature.ts";

const NOTHING_DONE: Ending = {
  stopReason: "error",
  error: {
    kind: "empty_reply",
    message: "The model gave no answer and called no tool. Try again, or with another model.",
  },
};

/** To a script, an empty review with exit 0 would read as "no findings". */
function requireAnswer(_ending: Ending, { turnIndex, history }: RunContext): StoppingDecision | undefined {
  const reply = turnIndex === 0 && history.findLast((message) => message.role === "assistant");
  const silent = reply && toolCallsOf(reply).length === 0 && !textOf(reply).trim();
  return silent ? { fail: NOTHING_DONE } : undefined;
}

/** What stands between a model that stops and exit 0, once the features' own checks have passed. */
export function completionPlugin(job: JobContext, plugins: readonly JobPlugin[]): JobPlugin {
  const checks = plugins.filter((plugin) => plugin.provesWork);
  function refuseIfBlocked(): StoppingDecision | undefined {
    const { length } = job.denials();
    if (length === 0 || checks.some((check) => check.provesWork?.())) return undefined;
    const message = `${plural(length, "call")} needed an approval that nobody could give.`;
    return { fail: { stopReason: "blocked", error: { kind: "blocked", message } } };
  }
  const needsAnswer = checks.length === 0 && !job.environment.scriptedModel;
  return { agent: { hooks: [{ onStopping: refuseIfBlocked }, needsAnswer ? { onStopping: requireAnswer } : {}] } };
}
