import type { Agent } from "../agent/agent.ts";
import type { AgentOptions } from "../agent/options.ts";
import type { Prompt } from "../core/messages.ts";
import type { Awaitable } from "../core/types.ts";
import type { SessionMetrics } from "../metrics/record.ts";
import type { Safety } from "../safety/index.ts";
import type { Session } from "../session/session.ts";
import type { JobHost } from "./host.ts";
import type { JobResult } from "./result.ts";
import type { Settings } from "./settings/index.ts";

/** Where a job works, and how it learns what changed there. */
export interface Site {
  /** `settings.cwd`, or the same place in a worktree. */
  cwd: string;
  /** The set-up's temporary folder, which holds the packages that it fetched. */
  tempDir?: string;
  /** The paths that differ from the start, from the repository's root. Absent where they are not tracked. */
  changed?(): Promise<string[]>;
  part?: JobPart;
}

/** A job that is being put together. */
export interface JobSetup {
  settings: Settings;
  host: JobHost;
  site: Site;
  safety: Safety;
  /** Fires if the job is cancelled or out of time while it is being set up. */
  signal: AbortSignal;
  /** Released when the job closes, last in first out, and after the agent. */
  resources: AsyncDisposableStack;
  /** Set by the session feature, unless nothing is to be stored. */
  session?: Session;
  /** Set by the metrics feature at each stop. */
  metrics?: SessionMetrics;
}

/** What one feature adds to a job. */
export interface JobPart {
  /** Tools and hooks add up over the parts, in the order of the features. */
  agent?: Partial<AgentOptions>;
  /** Once the agent is built, before its first run. A throw fails the job. */
  ready?(agent: Agent): Awaitable<void>;
  /** Changes the prompt of a `Job.run`. With no messages (`[]`) there is nothing to run, and the job is done. */
  prompt?(given: Prompt | undefined): Prompt | undefined;
  /** After a run of `Job.run`, whatever its outcome. What it returns is merged into the result. */
  finish?(result: JobResult): Awaitable<Partial<JobResult> | void>;
}

/** Called for every job, so it must cost next to nothing, and load nothing, unless its settings ask for it. */
export type Feature = (job: JobSetup) => Awaitable<JobPart | undefined>;
