import type { ApprovalHandler } from "./approval.ts";

export interface Question {
  title: string;
  message: string;
  yes?: string;
  no?: string;
  danger?: boolean;
}

/** Someone who can be asked. A job without one is unattended. */
export interface Person {
  /** Reached through another program, which may answer by itself and show no warning. */
  remote?: boolean;
  approve: ApprovalHandler;
  /** `signal` fires when the answer is no longer wanted. */
  confirm(question: Question, signal?: AbortSignal): Promise<boolean>;
  /** Shows an extension's status; the empty string clears it. */
  status(text: string): void;
  /** Takes a prompt that an extension wants run. */
  submit(prompt: string): void;
}
