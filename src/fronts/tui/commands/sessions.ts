import { checkSessionId } from "../../../core/session-id.ts";
import type { Conversation } from "../../../job/conversation.ts";
import { FileSessionStore, sessionsFolder } from "../../../session/file-store.ts";
import { SessionError } from "../../../session/store.ts";
import { UsageError } from "../../../util/errors.ts";
import { formatDuration } from "../../../util/text.ts";
import type { Choice } from "../dialog.ts";
import { type AppCommand, assertIdle, type CommandContext } from "./command.ts";

const MAX_SESSIONS = 200;
const DAY_MS = 86_400_000;

function age(epochMs: number): string {
  const ms = Date.now() - epochMs;
  if (ms < 60_000) return "just now";
  return `${ms < DAY_MS ? formatDuration(ms).split(" ", 1)[0] : `${Math.floor(ms / DAY_MS)}d`} ago`;
}

async function sessionChoices({ agent, settings }: Conversation, store: FileSessionStore): Promise<Choice<string>[]> {
  const choices: Choice<string>[] = [];
  for await (const { id, cwd, title, activeAt } of store.list()) {
    if (cwd !== settings.cwd || id === agent.sessionId) continue;
    const choice = { value: id, label: title || id, description: `${age(activeAt)} · ${id}` };
    if (choices.push(choice) >= MAX_SESSIONS) break;
  }
  return choices;
}

function switchTo(context: CommandContext, id?: string): Promise<void> {
  assertIdle(context);
  return context.tasks.run("Opening the session", async (signal) => {
    await context.conversation.switchTo(id, signal);
    context.showSession();
  });
}

export const SESSION_COMMANDS: AppCommand[] = [
  { name: "new", description: "Start a new session", run: (context) => switchTo(context) },
  {
    name: "resume",
    description: "Go back to an earlier session",
    needsIdle: true,
    async run(context, args) {
      const { conversation, screen } = context;
      if (conversation.settings.noSession) throw new UsageError("Start phi without --no-session to resume one.");
      const store = new FileSessionStore(sessionsFolder(conversation.environment.env));
      if (args && !store.has(checkSessionId(args))) throw new SessionError("not_found", args);
      if (args === conversation.agent.sessionId) return screen.notice("info", "That session is the open one.");
      if (args) return switchTo(context, args);

      const choices = await sessionChoices(conversation, store);
      if (choices.length === 0) return screen.notice("info", "This folder has no other session.");
      const id = await screen.ask({ title: "Resume a session", field: "Filter", choices });
      if (id) await switchTo(context, id);
    },
  },
];
