import type { Hooks, RunContext } from "../core/hooks.ts";
import { type Message, textBlock, type UserMessage } from "../core/messages.ts";
import { paragraphs } from "./system-prompt.ts";

/** What differs from job to job, as lines for the model. The system prompt stays the same, and so stays cached. */
export interface JobTerms {
  /** How things stand when the conversation starts, such as the folder's contents. Told once. */
  surroundings?: () => readonly string[];
  /** What the job may do and must achieve. Told again with a later prompt if they have changed. */
  rules?: () => readonly string[];
}

const expanded = new WeakMap<Message, UserMessage>();

function hasTerms(message: Message): message is UserMessage & { terms: string } {
  return message.role === "user" && message.terms !== undefined;
}

function latestTerms(history: readonly Message[]): string | undefined {
  return history.filter(hasTerms).findLast(({ terms }) => terms.startsWith("<job>"))?.terms;
}

/** The same object on each turn, since adapters cache their work by identity. */
function withTerms(message: UserMessage, terms: string): UserMessage {
  return expanded.getOrInsertComputed(message, () => ({ ...message, content: [textBlock(terms), ...message.content] }));
}

/**
 * Stores the terms with the prompt that they came with, so that a resumed session sends the same text, and puts them
 * in front of that prompt for the model alone. `guidance` may add advice that fits a prompt.
 */
export function termsHooks(terms: JobTerms, guidance: (prompt: UserMessage) => string): Hooks {
  function untold({ history, workspace }: RunContext): string {
    const rules = [`Working directory: ${workspace.cwd} (${process.platform})`, ...(terms.rules?.() ?? [])];
    const ending = `\n\n${rules.join("\n")}\n</job>`;
    const told = latestTerms(history);
    if (told) return told.includes(ending) ? "" : `<job>\nThese terms replace the earlier ones.${ending}`;
    const today = new Date().toISOString().slice(0, 10);
    return `<job>\n${[`Date: ${today}`, ...(terms.surroundings?.() ?? [])].join("\n")}${ending}`;
  }

  return {
    onNewMessage(message, run) {
      if (message.role !== "user" || message.source) return;
      const advice = guidance(message);
      const isNew = !run.history.some((earlier) => hasTerms(earlier) && earlier.terms.includes(advice));
      const text = paragraphs(untold(run), isNew && advice);
      return text ? { ...message, terms: text } : undefined;
    },
    buildView(view, run) {
      // Compaction may have dropped the prompt that had the latest terms, and an older session has none.
      const latest = latestTerms(run.history);
      const isShown = view.some((message) => hasTerms(message) && message.terms === latest);
      const carrier = isShown ? undefined : view.find((message) => message.role === "user" && !hasTerms(message));
      return view.map((message) => {
        if (hasTerms(message)) return withTerms(message, message.terms);
        return message === carrier && message.role === "user" ? withTerms(message, latest ?? untold(run)) : message;
      });
    },
  };
}
