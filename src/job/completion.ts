import type { Ending } from "../core/events.ts";
import type { RunContext, StoppingDecision } from "../core/hooks.ts";
import { textOf } from "../core/messages.ts";
import { plural } from "../util/text.ts";
import type { JobContext, JobPlugin } from "./feature.ts";

const NO_ANSWER: Ending = {
  stopReason: "error",
  error: { kind: "empty_reply", message: "The model gave an empty reply twice. Try again, or with another model." },
};
const ASK_AGAIN = "Your reply was empty. Go on with the task or, if it is done, give your answer.";

/** Models also fall silent half-way. To a script, an empty review with exit 0 would read as "no findings". */
function requireAnswer(_ending: Ending, { history }: RunContext): StoppingDecision | undefined {
  const [before, reply] = history.filter((message) => "content" in message).slice(-2);
  if (reply?.role !== "assistant" || textOf(reply).trim()) return undefined;
  return before && textOf(before) === ASK_AGAIN ? { fail: NO_ANSWER } : { continueWith: ASK_AGAIN };
}

/** It comes before any check, which would otherwise run in vain. */
export function answerPlugin({ environment }: JobContext): JobPlugin {
  return environment.scriptedModel ? {} : { agent: { hooks: [{ onStopping: requireAnswer }] } };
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
  return { agent: { hooks: [{ onStopping: refuseIfBlocked }] } };
}
