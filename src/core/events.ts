import type { ErrorInfo } from "../util/errors.ts";
import type { Awaitable, JsonObject } from "../util/types.ts";
import type { ApprovalRequest } from "./approval.ts";
import type { AssistantMessage, Message, ToolResultMessage } from "./messages.ts";
import type { Delta } from "./provider.ts";
import type { ToolResult } from "./tool.ts";
import type { Spend } from "./usage.ts";

export const OUTCOMES = {
  stop: "completed",
  requestedByTool: "completed",
  handoff: "completed",
  aborted: "cancelled",
  userStop: "cancelled",
  maxTurns: "max_turns",
  maxTokens: "max_turns",
  maxDuration: "max_turns",
  maxCost: "max_turns",
  error: "failed",
  length: "failed",
  guardRail: "failed",
  toolRetryLimit: "failed",
  gaveUp: "failed",
  verifyFailed: "failed",
  blocked: "failed",
} as const;

export type StopReason = keyof typeof OUTCOMES;
export type Outcome = (typeof OUTCOMES)[StopReason];

/** Why a run ends. */
export interface Ending {
  stopReason: StopReason;
  error?: ErrorInfo;
}

/** `usage` and `cost` cover sub-agents and summaries too. */
export interface RunSummary extends Ending, Spend {
  outcome: Outcome;
  /** The messages that this run added. */
  messages: Message[];
  turns: number;
}

export interface PlanStep {
  step: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Notice {
  level: "info" | "warning" | "error";
  message: string;
}

export type UserEvent =
  | { type: "progress"; text: string }
  | { type: "structured"; eventType: string; data: unknown }
  | { type: "subAgent"; name: string; event: AgentEvent };

export type CheckpointStep = "after_user_input" | "before_llm" | "before_tool_calls" | "after_tool_calls";

export type EventPayload =
  | { type: "agent_start"; agentId: string; model: string; parentLoopId?: string }
  | { type: "turn_start"; turnIndex: number }
  | ({ type: "turn_end"; turnIndex: number; message?: AssistantMessage; toolResults: ToolResultMessage[] } & Spend)
  | { type: "message_start"; message: Message }
  | { type: "message_update"; delta: Delta }
  | { type: "message_end"; message: Message }
  | {
      type: "tool_execution_start";
      toolCallId: string;
      toolName: string;
      label: string;
      /** One line, such as the command or path. */
      detail?: string;
      args: JsonObject;
    }
  | { type: "tool_execution_update"; toolCallId: string; toolName: string; partialResult: string }
  | {
      type: "tool_execution_end";
      toolCallId: string;
      toolName: string;
      result: ToolResult;
      summary: string;
      isError: boolean;
      denied: boolean;
    }
  | { type: "awaiting_approval"; toolCallId: string; request: ApprovalRequest }
  | { type: "plan_updated"; objective: string; explanation?: string; plan: PlanStep[] }
  | { type: "user_event"; toolCallId: string; event: UserEvent }
  | { type: "retry"; attempt: number; delayMs: number; error: ErrorInfo }
  | { type: "compaction_start"; tokensBefore: number }
  | { type: "compaction_end"; tokensBefore: number; tokensAfter: number; level: number }
  | { type: "revert_applied"; category: string; target: number; summary?: string; abandonedNodeIds: number[] }
  | { type: "checkpoint"; messageCount: number; step: CheckpointStep }
  | ({ type: "notice" } & Notice)
  | { type: "run_cancelled" }
  | ({ type: "agent_end" } & RunSummary);

export interface EventStamp {
  sessionId: string;
  loopId: string;
  /** Counts the run's events from 0. */
  seq: number;
  timestamp: number;
  /** Which of a job's several tries this run is, from 1. */
  try?: number;
}

export type AgentEvent = EventPayload & EventStamp;

export type EventOf<Type extends AgentEvent["type"]> = Extract<AgentEvent, { type: Type }>;

/** A listener that returns a promise holds the run back until it settles. */
export type EventListener = (event: AgentEvent) => Awaitable<void>;

export interface Renderer {
  onEvent: EventListener;
  onRunEnd?(summary: RunSummary): Awaitable<void>;
  onSessionEnd?(): Awaitable<void>;
}
