import type { StopReason } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import { FileSessionStore, sessionsFolder } from "../session/file-store.ts";
import { openSession, type Session } from "../session/session.ts";
import type { Settings } from "../settings/index.ts";
import { UsageError } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import type { JobPlugin } from "./feature.ts";

/** The session that the settings name, if any. A flag wins over `PHI_SESSION_ID`, but flags must agree. */
async function chosenId(settings: Settings, env: Env, store: FileSessionStore): Promise<string | undefined> {
  const byFlag = settings.session !== undefined && settings.session !== env.PHI_SESSION_ID?.trim();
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

/** Nothing with `--no-session`. `cwd` is the directory in which `--continue` will find it. */
export async function openJobSession(settings: Settings, env: Env, cwd?: string): Promise<Session | undefined> {
  const store = new FileSessionStore(sessionsFolder(env));
  const chosen = await chosenId(settings, env, store);
  if (settings.noSession) return undefined;
  return openSession(store, { ...(settings.fork ? { forkOf: chosen } : { id: chosen }), agentId: "phi", cwd });
}

export function sessionPlugin(session: Session): JobPlugin {
  let recorded: StopReason | undefined;
  const hooks: Hooks = { onStop: ({ stopReason }) => void (recorded = stopReason) };
  return {
    agent: { session, hooks: [hooks] },
    // A job can still fail after its run has ended well.
    finish: (result) => (result.stopReason === recorded ? undefined : session.stop(result)),
  };
}
