import { parseCommandLine, slashCommands } from "../../../job/conversation-commands.ts";
import type { CommandUi, SlashCommand } from "../../../job/conversation.ts";
import { UsageError } from "../../../util/errors.ts";
import { didYouMean } from "../../../util/validation.ts";
import { clean, label, wrap } from "../layout.ts";
import { bold, cyan } from "../style.ts";
import { Fixed } from "../transcript/block.ts";
import { plainBlock } from "../transcript/notes.ts";
import { type AppCommand, assertIdle, type CommandContext } from "./command.ts";
import { SESSION_COMMANDS } from "./sessions.ts";
import { SETTING_COMMANDS } from "./settings.ts";
import { SOURCE_COMMANDS } from "./sources.ts";

/** What other agents call these. */
const ALIASES = new Map([
  ["exit", "quit"],
  ["clear", "new"],
]);

const KEYS = {
  enter: "Send; during a run, steer it",
  tab: "During a run, queue a follow-up",
  "ctrl+j": "New line; so do shift+enter and alt+enter",
  "↑ ↓": "Earlier prompts",
  esc: "Stop the run",
  "ctrl+o": "Open or close the tool rows since your last prompt",
  "ctrl+k": "Menu",
  "ctrl+c": "Clear the editor; twice to leave",
  "@": "Complete a file's path",
  "!command": "Run it in your own shell; !! hides it from the model",
};

function showHelp(context: CommandContext): void {
  const commands = commandsOf(context).map(({ name, description }) => [`/${name}`, description] as const);
  const table = (rows: readonly (readonly [string, string])[], width: number): string[] =>
    rows.flatMap(([term, text]) => wrap(text, width, { first: `  ${cyan(term.padEnd(12))} ` }));
  const keys = Object.entries(KEYS);
  context.screen.show(
    new Fixed((width) => [bold("Commands"), ...table(commands, width), "", bold("Keys"), ...table(keys, width)]),
  );
}

async function toggleRow({ screen }: CommandContext): Promise<void> {
  const choices = screen.transcript.rows
    .toReversed()
    .map((row) => ({ value: row, label: `${row.name} ${row.detail}`, description: row.isOpen ? "open" : "" }));
  const row = await screen.ask({ title: "Open or close a tool's row", field: "Filter", choices });
  row?.setOpen(!row.isOpen);
}

const BUILT_IN: AppCommand[] = [
  ...SETTING_COMMANDS,
  ...SESSION_COMMANDS,
  ...SOURCE_COMMANDS,
  { name: "output", description: "Open or close any tool's row", run: toggleRow },
  { name: "help", description: "Show commands and keys", run: showHelp },
  { name: "quit", description: "Leave phi", run: (context) => context.leave() },
];

/** The app's own, then those of every front end. */
export function commandsOf({ conversation, tasks, screen }: CommandContext): AppCommand[] {
  const ui: CommandUi = {
    whileBusy: (activity, work) => tasks.run(activity, work),
    notice: (level, message) => screen.notice(level, message),
    show: (text) => screen.show(plainBlock(clean(text))),
    choose: (title, choices) => screen.ask({ title, field: "Filter", choices }),
  };
  const inApp = (command: SlashCommand): AppCommand => ({
    ...command,
    description: label(command.description),
    run: (_context, args) => command.run(ui, args),
  });
  const taken = BUILT_IN.map(({ name }) => name);
  return [...BUILT_IN, ...slashCommands(conversation, taken).map(inApp)];
}

export async function runCommand(line: string, context: CommandContext): Promise<void> {
  const { name = "", args = "" } = parseCommandLine(line) ?? {};
  const commands = commandsOf(context);
  const named = (wanted?: string): AppCommand | undefined => commands.find((each) => each.name === wanted);
  const command = named(name) ?? named(ALIASES.get(name));
  if (!command) {
    const known = commands.map((each) => `/${each.name}`);
    throw new UsageError(`There is no command /${name}.${didYouMean(`/${name}`, known) || " See /help."}`);
  }
  if (command.needsIdle) assertIdle(context);
  if (command.needsArgs && !args) context.screen.composer.prefix(`/${name} `);
  else await command.run(context, args);
}

export async function openPalette(context: CommandContext): Promise<void> {
  const choices = commandsOf(context).map(({ name, description }) => ({ value: `/${name}`, label: name, description }));
  const line = await context.screen.ask({ title: "Menu", field: "Filter", choices });
  if (line) await runCommand(line, context);
}
