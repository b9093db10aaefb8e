import type { ApprovalHandler } from "../core/approval.ts";
import type { Notice, Renderer } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { ModelConfig } from "../core/provider.ts";
import type { Env } from "../core/types.ts";
import type { ExtensionHost } from "../extensions/host.ts";
import type { SessionMetrics } from "../metrics/record.ts";

export interface Question {
  title: string;
  message: string;
  yes?: string;
  no?: string;
  danger?: boolean;
}

/** Someone who can be asked. A job without one is unattended. */
export interface Person {
  approve: ApprovalHandler;
  /** `signal` fires when the answer is no longer wanted. */
  confirm(question: Question, signal?: AbortSignal): Promise<boolean>;
  /** Shows an extension's status; the empty string clears it. */
  status(text: string): void;
  /** Takes a prompt that an extension wants run. */
  submit(prompt: string): void;
}

/** What the program that runs a job hands to it, in place of the process's globals. */
export interface JobHost {
  env: Env;
  cwd: string;
  /** For what comes up outside a run; within one, notices are events. */
  notice(notice: Notice): void;
  /** Files that the program writes its own output to. In a checkout, they are no part of a job's changes. */
  logFiles?: readonly string[];
  signal?: AbortSignal;
  renderer?: Renderer;
  hooks?: readonly Hooks[];
  person?: Person;
  /** Running extensions that outlast the job, in place of its own. The caller tells them of its session. */
  extensions?: ExtensionHost;
  /** In place of the model that the settings name. */
  model?: ModelConfig;
  /** Gets the session's metrics after each `Job.run`, stored or not, unless they are turned off. */
  onMetrics?(record: SessionMetrics): void;
}
