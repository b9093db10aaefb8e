import type { InputBlock } from "../../core/messages.ts";
import type { Awaitable } from "../../core/types.ts";
import type { SessionMetrics } from "../../metrics/record.ts";
import type { Chat } from "../chat.ts";
import type { Screen } from "../screen.ts";
import type { Tasks } from "../tasks.ts";

/** The app, as commands see it. */
export interface CommandContext {
  chat: Chat;
  screen: Screen;
  tasks: Tasks;
  /** Starts a prompt, or queues it behind the work in progress. */
  submit(text: string, attachment: InputBlock): void;
  /** Adds the session that is now open to the transcript. */
  showSession(): void;
  describeMetrics(metrics: SessionMetrics): Promise<string>;
  leave(): void;
}

/** A slash command, which is also an entry of the palette. */
export interface Command {
  /** Without the slash. */
  name: string;
  description: string;
  /** On a bare `/name`, let the person type on. */
  needsArgs?: boolean;
  /** `args` is the text after the name. A throw is shown as an error. */
  run(context: CommandContext, args: string): Awaitable<void>;
}
