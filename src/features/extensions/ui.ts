import type { Notice } from "../../core/events.ts";
import type { Question } from "../../core/person.ts";
import { type Awaitable, parseObject } from "../../util/types.ts";

export interface Confirmation extends Required<Question> {
  /** The name of the extension that asks. */
  extension: string;
}

/** What extensions can ask of whoever runs them. All text is the extension's own, so print it with care. */
export interface ExtensionUi {
  notice(notice: Notice): void;
  /** Sets one extension's part of the status line. Empty text clears it. */
  status(extension: string, text: string): void;
  /** `signal` fires when the answer is no longer wanted. */
  confirm(confirmation: Confirmation, signal: AbortSignal): Awaitable<boolean>;
  /** Starts a prompt, or queues it behind the run in progress. */
  submit(prompt: string): void;
}

export function levelOf(word: string): Notice["level"] {
  const level = word.toLowerCase();
  return level === "warning" || level === "error" ? level : "info";
}

/** The argument of a `confirm` request: JSON whose keys may be in any case, or else the question itself. */
export function parseConfirmation(extension: string, arg: string): Confirmation {
  const given = new Map(Object.entries(parseObject(arg) ?? {}).map(([key, value]) => [key.toLowerCase(), value]));
  const [title = "", message = "", yes, no] = ["title", "message", "yes", "no"]
    .map((key) => given.get(key))
    .map((value) => (typeof value === "string" ? value : ""));
  return {
    extension,
    title,
    message: title || message ? message : arg,
    yes: yes || "Yes",
    no: no || "No",
    danger: given.get("danger") === true,
  };
}
