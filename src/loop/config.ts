import type { EventListener } from "../core/events.ts";
import type { Hooks, Limits, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { ModelConfig, Provider, RequestOptions } from "../core/provider.ts";
import type { Tool } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";

/** The state that a run reads and appends to. */
export interface AgentContext {
  systemPrompt: string;
  readonly messages: Message[];
  tools: readonly Tool[];
}

export interface RetryPolicy {
  /** 3 by default. */
  retries?: number;
  /** The first wait, which doubles each time. 1 s by default. */
  initialDelayMs?: number;
  /** 30 s by default. */
  maxDelayMs?: number;
  /** A stream with no real event for this long is broken. 5 minutes by default. */
  idleTimeoutMs?: number;
}

/** How many read-only calls run at once: all, one, or a number. Other calls always run alone. */
export type ToolStrategy = "parallel" | "sequential" | { batched: number };

export interface LoopOptions extends RequestOptions {
  model: ModelConfig;
  hooks?: readonly Hooks[];
  limits?: Limits;
  retry?: RetryPolicy;
  toolStrategy?: ToolStrategy;
  /** For tools with no timeout of their own. None by default. */
  toolTimeoutMs?: number;
  /** How often one and the same call may fail before the next failure ends the run. 3 by default. */
  toolRetryLimit?: number;
  /** False leaves out `message_update` events, unless there is an `onStream` hook. */
  streaming?: boolean;
  /** Emit `checkpoint` events. */
  checkpoints?: boolean;
}

/** The loop takes from a queue only at the moment it stores, so a run that ends early loses nothing. */
export interface MessageSource {
  readonly pending: boolean;
  take(): readonly Message[];
}

export interface LoopConfig extends LoopOptions {
  provider: Provider;
  workspace: Workspace;
  sessionId: string;
  loopId: string;
  agentId: string;
  signal?: AbortSignal;
  onEvent?: EventListener;
  /** Further listeners, which may come and go during the run. */
  subscribers?: () => readonly EventListener[];
  steering?: MessageSource;
  followUps?: MessageSource;
  /** Follows the prompts in the first turn. */
  opening?: readonly Message[];
  /** Learns the key of each model that the run is given, and masks the error that it ends with. */
  secrets: { addSecret(value: string): void; mask(text: string): string };
  /** Whether `beforeAll` hooks are due. */
  first?: boolean;
  /** Runs after `beforeAll`; a throw fails the run. */
  setUp?(run: RunContext): Promise<void>;
  /** Failures by call, for those who keep the count from run to run. */
  toolFailures?: Map<string, number>;
}
