import { paragraphs } from "../agent/system-prompt.ts";
import type { Conversation, SlashCommand } from "./conversation.ts";

const INIT_PROMPT = `Write an AGENTS.md at the root of this project. Coding agents read that file before every task here.

Look first at the README, the build and CI files, the layout, a few typical sources and tests, and any instructions for other agents (CLAUDE.md, .cursor/rules, .github/copilot-instructions.md). If there is an AGENTS.md already, keep what is right in it and change only what is wrong or missing.

Put in only what an agent could not quickly see for itself:
- The commands to install, build, lint and test, and to run a single test. Take them from the project's own files.
- Conventions that differ from the language's usual ones.
- What must not be edited by hand, and other traps.

Leave out lists of files, general advice, and anything that you could not confirm. Every line is paid for in every task, so stay under 60 lines.`;

function ownCommands(conversation: Conversation): SlashCommand[] {
  return [
    {
      name: "compact",
      description: "Summarize the conversation, to free context",
      needsIdle: true,
      run: (ui) =>
        ui.whileBusy("Compacting", async (signal) => {
          const { error, messages } = await conversation.agent.compact({ signal }).result;
          if (signal.aborted) return;
          if (error) ui.notice("error", error.message);
          else if (messages.length === 0) ui.notice("info", "There is nothing to compact yet.");
        }),
    },
    {
      name: "stop",
      description: "End the processes that the model has left running",
      needsIdle: true,
      run: (ui) =>
        ui.whileBusy("Stopping", async () => {
          await conversation.agent.safety.workspace.endProcesses();
          ui.notice("info", "Nothing that the model started is running now.");
        }),
    },
    {
      name: "init",
      description: "Have the model write an AGENTS.md for this project",
      run: (_ui, args) => conversation.environment.person.submit(paragraphs(INIT_PROMPT, args)),
    },
  ];
}

/** What every front end offers: phi's commands, then the user's. `taken` has the names of the front end's own. */
export function slashCommands(conversation: Conversation, taken: readonly string[] = []): SlashCommand[] {
  const { plugins } = conversation;
  const names = new Set(taken);
  const isFree = ({ name }: SlashCommand): boolean =>
    /^[^\s/\p{C}]+$/u.test(name) && !names.has(name) && Boolean(names.add(name));
  return [
    ...ownCommands(conversation),
    ...plugins.flatMap(({ commands = [] }) => commands),
    ...plugins.flatMap((plugin) => plugin.userCommands?.() ?? []),
  ].filter(isFree);
}

/** Splits `/NAME ARGS`. A path at the start of a prompt is no command. */
export function parseCommandLine(text: string): { name: string; args: string } | undefined {
  const [, name, args = ""] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(text) ?? [];
  return name ? { name, args } : undefined;
}
