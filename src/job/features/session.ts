import { UsageError } from "../../core/errors.ts";
import type { StopReason } from "../../core/events.ts";
import type { Hooks } from "../../core/hooks.ts";
import { FileSessionStore, sessionsFolder } from "../../session/file-store.ts";
import { openSession } from "../../session/session.ts";
import type { Feature, JobSetup } from "../feature.ts";

/** The session that the settings name, if any. A flag wins over `PHI_SESSION_ID`, but flags must agree. */
async function chosenId({ settings, host }: JobSetup, store: FileSessionStore): Promise<string | undefined> {
  const byFlag = settings.session !== undefined && settings.session !== host.env.PHI_SESSION_ID?.trim();
  if (byFlag && settings.continue) throw new UsageError("Pass --session or --continue, not both.");
  if (settings.noSession && (byFlag || settings.continue || settings.fork)) {
    throw new UsageError("--no-session cannot go with --session, --continue or --fork.");
  }
  if (settings.fork && !settings.session && !settings.continue) {
    throw new UsageError("--fork needs a session to copy. Add --session ID or --continue.");
  }
  if (!settings.continue) return settings.session;
  for await (const { id, cwd } of store.list()) if (cwd === settings.cwd) return id;
  throw new UsageError(`There is no session to continue in ${settings.cwd}. Leave out --continue to start one.`);
}

export const sessionFeature: Feature = async (job) => {
  const { settings, host, resources } = job;
  const store = new FileSessionStore(sessionsFolder(host.env));
  const chosen = await chosenId(job, store);
  if (settings.noSession) return undefined;
  const which = settings.fork ? { forkOf: chosen } : { id: chosen };
  const session = resources.use(await openSession(store, { ...which, agentId: "phi", cwd: settings.cwd }));
  job.session = session;

  let recorded: StopReason | undefined;
  const hooks: Hooks = { onStop: ({ stopReason }) => void (recorded = stopReason) };
  return {
    agent: { sessionId: session.id, messages: session.messages, hooks: [session.hooks, hooks] },
    // A job can still fail after its run has ended well.
    finish: (result) => (result.stopReason === recorded ? undefined : session.stop(result)),
  };
};
