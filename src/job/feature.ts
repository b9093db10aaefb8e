import type { Agent } from "../agent/agent.ts";
import type { AgentOptions } from "../agent/options.ts";
import type { Denial } from "../core/approval.ts";
import type { Renderer } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Prompt } from "../core/messages.ts";
import type { ModelConfig } from "../core/provider.ts";
import type { Safety, SafetyOptions } from "../safety/index.ts";
import type { Session } from "../session/session.ts";
import type { Settings, SettingsSource } from "../settings/index.ts";
import type { Awaitable } from "../util/types.ts";
import type { Conversation, ConversationPlugin } from "./conversation.ts";
import type { FigureStore, SessionFigures } from "./figures.ts";
import type { JobResult, TrySummary } from "./result.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** What the program that runs a job hands to it, in place of the process's globals. */
export interface JobEnvironment extends SettingsSource {
  features: readonly JobFeature[];
  /** Files that the program writes its own output to. In a checkout, they are no part of a job's changes. */
  logFiles?: readonly string[];
  /** Asks for more time after a signal, as there is work to save. */
  delayExit?(): void;
  renderer?: Renderer;
  hooks?: readonly Hooks[];
  /** In place of the model that the settings name. It follows a script, so it writes no summaries and may say nothing. */
  scriptedModel?: ModelConfig;
}

/** A job that is being put together, as features see it. */
export interface JobContext {
  settings: Settings;
  environment: JobEnvironment;
  copy: WorkingCopy;
  safety: Safety;
  /** Present if the job is one of several tries. */
  role?: TryRole;
  /** Absent if nothing is to be stored. */
  session?: Session;
  /** Fires if the job is cancelled or out of time while it is being set up. */
  signal: AbortSignal;
  /** Released when the job closes, last in first out, and after the agent. */
  resources: AsyncDisposableStack;
  /** The calls of the present run that nobody could approve. */
  denials(): readonly Denial[];
  figures(): SessionFigures | undefined;
}

/** What ties one try to the others. */
export interface TryRole {
  /** From 1. */
  number: number;
  /** The job that was set up once for all of them. It calls no model, and each works in a copy of its copy. */
  base: JobContext;
  /** Reports how the try ended, and returns whether its work is the job's. A winner waits for the others to end. */
  settle(result: JobResult): Promise<boolean>;
  /** The tries that have ended, with this one as `result` has it. */
  summaries(result: JobResult): TrySummary[];
  commandQueue?: SafetyOptions["commandQueue"];
}

/** What one feature adds to a job. */
export interface JobPlugin {
  /** Tools and hooks add up over the plugins, in the order of the features. */
  agent?: Partial<AgentOptions>;
  /** Once the agent is built, before its first run. A throw fails the job. */
  ready?(agent: Agent): Awaitable<void>;
  /** Changes the prompt of a `Job.run`. With no messages (`[]`) there is nothing to run, and the job is done. */
  prompt?(given: Prompt | undefined): Prompt | undefined;
  /** Whether the job is done as things stand, so that no model need be called. Asked after every `ready`. */
  isDone?(): boolean;
  /** Lines that tell the model the terms of this job, such as its check. Asked for once, after every `ready`. */
  terms?(): string[];
  /** For a plugin that checks the work: whether files changed and the check then passed. */
  provesWork?: () => boolean;
  figures?: () => SessionFigures | undefined;
  /** After a run of `Job.run`, whatever its outcome. What it returns is merged into the result. */
  finish?(result: JobResult, agent: Agent): Awaitable<Partial<JobResult> | void>;
}

export interface JobFeature {
  /** Called for every job, so it must cost next to nothing, and load nothing, unless its settings ask for it. */
  open?(job: JobContext): Awaitable<JobPlugin | undefined>;
  /** It is opened for the base of several tries too, to do there what they can share. */
  preparesTries?: true;
  /** Joins a long-lived conversation, before its first job opens. */
  attach?(conversation: Conversation): Promise<ConversationPlugin>;
  figureStore?: (environment: JobEnvironment) => Promise<FigureStore>;
}
