import type { InputBlock } from "../../../core/messages.ts";
import type { Conversation, SlashCommand } from "../../../job/conversation.ts";
import { UsageError } from "../../../util/errors.ts";
import type { Screen } from "../screen.ts";
import type { Tasks } from "../tasks.ts";

/** The app, as commands see it. */
export interface CommandContext {
  conversation: Conversation;
  screen: Screen;
  tasks: Tasks;
  /** Starts a prompt, or queues it behind the work in progress. */
  submit(text: string, attachment: InputBlock): void;
  /** Adds the session that is now open to the transcript. */
  showSession(): void;
  leave(): void;
}

/** A slash command, which is also an entry of the palette. */
export type AppCommand = SlashCommand<CommandContext>;

export function assertIdle({ tasks }: CommandContext): void {
  if (tasks.busy) throw new UsageError("Wait for the work in progress, or stop it with Esc.");
}
