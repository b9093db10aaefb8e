import * as z from "zod";
import { isSessionId } from "../../core/session-id.ts";

const count = z.number().nonnegative();
const time = z.string().refine((text) => !Number.isNaN(Date.parse(text)), "expected a time");
const custom = z.record(z.string(), z.unknown());

export const turnSchema = z.object({
  /** From 1, across all runs of the session. */
  turn_number: z.int().positive(),
  /** As in the turn's events and messages. */
  loop_id: z.string(),
  turn_index: count,
  started_at: time,
  duration_ms: count,
  /** Null if the reply was not streamed. */
  time_to_first_token_ms: count.nullable(),
  llm_duration_ms: count,
  /** Wall time, so calls that overlap count once. */
  tool_duration_ms: count,
  /** With retries. */
  llm_calls: count,
  /** With cached ones. Tokens and cost cover sub-agents and summaries too. */
  input_tokens: count,
  output_tokens: count,
  cache_read_tokens: count,
  cache_write_tokens: count,
  reasoning_tokens: count,
  /** USD; null if unknown. */
  estimated_cost: count.nullable(),
  model: z.string(),
  tool_call_count: count,
  tools_used: z.array(z.string()),
  tool_success: count,
  tool_failed: count,
  outcome: z.enum(["completed", "tool_calls", "error", "max_turns", "cancelled"]),
  text_length: count,
  error_message: z.string().nullable(),
  has_thinking: z.boolean(),
  plan_updates: count,
  approval_count: count,
  user_input: z.string(),
  custom,
});

/** What cannot be worked out from the turns. */
export const factsSchema = z.object({
  session_id: z.string().refine(isSessionId, "expected a session id"),
  node_id: z.string(),
  created_at: time,
  updated_at: time,
  /** Of the last run: `unfinished` while it goes on, and if it was killed. */
  outcome: z.enum(["completed", "cancelled", "max_turns", "failed", "unfinished"]),
  custom,
  parent_session_id: z.string().optional(),
  session_type: z.string(),
  /** As in the job's result. */
  repository: z.string().optional(),
  /** For one of a job's several tries. They share the id, which is that of the first session to open. */
  job_id: z.string().optional(),
  try_number: z.int().positive().optional(),
});

export const recordSchema = factsSchema.extend({ turns: z.array(turnSchema) });
