import { type SessionFacts, sessionMetrics, type TurnMetrics } from "../../src/features/metrics/record.ts";

const TIME = "2027-01-01T00:00:00.000Z";

export function turn(overrides: Partial<TurnMetrics> = {}): TurnMetrics {
  return {
    turn_number: 1,
    loop_id: "a.1",
    turn_index: 0,
    started_at: TIME,
    duration_ms: 1000,
    time_to_first_token_ms: 200,
    llm_duration_ms: 1000,
    tool_duration_ms: 0,
    llm_calls: 1,
    input_tokens: 100,
    output_tokens: 10,
    cache_read_tokens: 0,
    cache_write_tokens: 0,
    reasoning_tokens: 0,
    estimated_cost: 0.01,
    model: "test/model",
    tool_call_count: 0,
    tools_used: [],
    tool_success: 0,
    tool_failed: 0,
    outcome: "completed",
    text_length: 5,
    error_message: null,
    has_thinking: false,
    plan_updates: 0,
    approval_count: 0,
    user_input: "Hello",
    custom: {},
    ...overrides,
  };
}

export function facts(overrides: Partial<SessionFacts> = {}): SessionFacts {
  const time = overrides.created_at ?? TIME;
  const usual = { session_id: "a", node_id: "", outcome: "completed", custom: {}, session_type: "default" } as const;
  return { ...usual, created_at: time, updated_at: time, ...overrides };
}

export function record(overrides = {}, turns = [turn()]) {
  return sessionMetrics(facts(overrides), turns);
}
