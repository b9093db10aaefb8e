import type { Denial } from "../../core/approval.ts";
import type { Ending } from "../../core/events.ts";
import type { RunContext, StoppingDecision } from "../../core/hooks.ts";
import { textOf, toolCallsOf } from "../../core/messages.ts";
import { plural } from "../../core/text.ts";
import type { Feature, JobSetup } from "../feature.ts";
import type { Verification } from "../verification.ts";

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

async function startVerification(job: JobSetup): Promise<Verification> {
  const { settings, safety, host } = job;
  if (settings.verify && !host.person) safety.assertShellUsable();
  const [{ Verification }, { Protection }] = await Promise.all([
    import("../verification.ts"),
    import("../protection.ts"),
  ]);
  const protection =
    settings.protect.length > 0 ? await Protection.start(settings.protect, safety.workspace, settings.cwd) : undefined;
  return new Verification(job, protection);
}

/** What stands between a model that stops and exit 0: first verification, then calls that nobody could approve. */
export const verifyFeature: Feature = async (job) => {
  const { settings, safety } = job;
  const verification = settings.verify || settings.protect.length > 0 ? await startVerification(job) : undefined;
  const denied: Denial[] = [];

  async function collectDenials(): Promise<undefined> {
    denied.push(...safety.takeDenials());
    if (denied.length > 0) await verification?.noteWork();
  }

  function judgeDenials(): StoppingDecision | undefined {
    denied.push(...safety.takeDenials());
    if (denied.length === 0 || verification?.provesWork) return undefined;
    const message = `${plural(denied.length, "call")} needed an approval that nobody could give.`;
    return { fail: { stopReason: "blocked", error: { kind: "blocked", message } } };
  }

  return {
    agent: {
      hooks: [
        { onStopping: collectDenials },
        verification?.hooks ?? {},
        { onStopping: judgeDenials },
        settings.verify || job.host.model ? {} : { onStopping: requireAnswer },
      ],
    },
    finish: () => ({
      denied: [...denied.splice(0), ...safety.takeDenials()],
      verify: verification?.report,
    }),
  };
};
