import type { Awaitable } from "../util/types.ts";
import type { ToolCall } from "./messages.ts";
import type { Tool } from "./tool.ts";

export interface ApprovalRequest {
  title: string;
  message: string;
  riskLevel: "safe" | "sensitive" | "destructive";
  /** What `allow_always` remembers. */
  actionKey?: string;
}

/** Returns nothing for a call that needs no approval. */
export type ApprovalPolicy = (call: ToolCall, tool: Tool) => Awaitable<ApprovalRequest | undefined>;

export type ApprovalAnswer = "allow_once" | "allow_always" | "deny" | { deny: string };

/** Asked one request at a time. `signal` fires when the answer is no longer wanted. */
export type ApprovalHandler = (
  request: ApprovalRequest,
  context: { call: ToolCall; signal: AbortSignal },
) => Awaitable<ApprovalAnswer>;

/** A call that needed an approval which nobody could give. */
export interface Denial {
  tool: string;
  /** The command or path, if the call has one. */
  target?: string;
  reason: string;
  /** The flag that would allow it, ready to paste into a shell. */
  flag: string;
}
