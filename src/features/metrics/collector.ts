import { OUTCOMES } from "../../core/events.ts";
import type { Hooks, RunContext, TurnRecord } from "../../core/hooks.ts";
import { type Message, textOf } from "../../core/messages.ts";
import { modelName } from "../../core/provider.ts";
import { addSpend, inputTokens, noSpend, type Price, type Spend, spendOf } from "../../core/usage.ts";
import { clip } from "../../util/text.ts";
import type { Awaitable, JsonObject } from "../../util/types.ts";
import { addCosts, type SessionFacts, type SessionMetrics, sessionMetrics, type TurnMetrics } from "./record.ts";

const INPUT_LENGTH = 80;

/** Written as things happen, so that a record can be rebuilt after a crash. */
type JournalEntry = { facts: SessionFacts } | { turn: TurnMetrics };

export interface CustomData {
  /** Merged into the session's `custom` at the start and the end of each run. */
  custom?: JsonObject;
  /** What the sessions work on, such as a git URL. */
  repository?: string;
  /** Gives a turn's `custom`. */
  turnCustom?(turn: TurnRecord): JsonObject | undefined;
}

export type TryFacts = Pick<SessionFacts, "job_id" | "try_number">;

export interface CollectorOptions extends CustomData {
  nodeId: string;
  parentSessionId?: string;
  try?: TryFacts;
  /** Takes the place of the models' own prices. */
  price?: Price;
  /** The record that a run extends. */
  earlier(run: RunContext): Awaitable<SessionMetrics | undefined>;
  journal(entry: JournalEntry, run: RunContext): Awaitable<void>;
  /** Gets the session's whole record at each stop. */
  save(record: SessionMetrics, run: RunContext): Awaitable<void>;
}

interface RunState {
  facts: SessionFacts;
  turns: TurnMetrics[];
  /** The part of the run's spend that its turns hold. */
  counted: Spend;
  userInput: string;
  planUpdates: number;
  approvals: number;
}

function excerpt(message: Message | undefined): string {
  // The task comes after any attachments.
  const text = (message?.role === "user" && message.content.findLast((block) => block.type === "text")?.text) || "";
  return text.length > INPUT_LENGTH ? `${clip(text, INPUT_LENGTH)}...` : text;
}

function turnOutcome({ ending, message, toolResults }: TurnRecord): TurnMetrics["outcome"] {
  if (!ending) return message?.stopReason === "error" ? "error" : toolResults.length > 0 ? "tool_calls" : "completed";
  const outcome = OUTCOMES[ending.stopReason];
  return outcome === "failed" ? "error" : outcome;
}

function withSpend(turn: TurnMetrics, { usage, cost }: Spend, price: Price | undefined): TurnMetrics {
  return {
    ...turn,
    input_tokens: turn.input_tokens + inputTokens(usage),
    output_tokens: turn.output_tokens + usage.output,
    cache_read_tokens: turn.cache_read_tokens + usage.cacheRead,
    cache_write_tokens: turn.cache_write_tokens + usage.cacheWrite,
    reasoning_tokens: turn.reasoning_tokens + usage.reasoning,
    // With no tokens reported, a price cannot make an unknown cost known.
    estimated_cost: addCosts([turn.estimated_cost, price && usage.totalTokens ? spendOf(usage, price).cost : cost]),
  };
}

function unpricedTurn(raw: TurnRecord, state: RunState, run: RunContext): TurnMetrics {
  const { message, toolResults, timeToFirstTokenMs } = raw;
  const failed = toolResults.filter((result) => result.isError).length;
  return {
    turn_number: (state.turns.at(-1)?.turn_number ?? 0) + 1,
    loop_id: run.loopId,
    turn_index: raw.turnIndex,
    started_at: new Date(raw.startedAt).toISOString(),
    duration_ms: Math.round(raw.durationMs),
    time_to_first_token_ms: timeToFirstTokenMs === undefined ? null : Math.round(timeToFirstTokenMs),
    llm_duration_ms: Math.round(raw.modelMs),
    tool_duration_ms: Math.round(raw.toolMs),
    llm_calls: raw.modelCalls,
    input_tokens: 0,
    output_tokens: 0,
    cache_read_tokens: 0,
    cache_write_tokens: 0,
    reasoning_tokens: 0,
    estimated_cost: 0,
    model: modelName(message ? { provider: message.provider, id: message.model } : run.model),
    tool_call_count: toolResults.length,
    tools_used: toolResults.map((result) => result.toolName),
    tool_success: toolResults.length - failed,
    tool_failed: failed,
    outcome: turnOutcome(raw),
    text_length: message ? textOf(message).length : 0,
    error_message: message?.errorMessage ?? raw.ending?.error?.message ?? null,
    has_thinking: Boolean(message?.usage?.reasoning || message?.content.some((block) => block.type === "thinking")),
    plan_updates: state.planUpdates,
    approval_count: state.approvals,
    user_input: state.userInput,
    custom: {},
  };
}

/** Turns runs into metrics records. It keeps nothing between runs, so any number of agents can share it. */
export function collectMetrics(options: CollectorOptions): Hooks {
  const runs = new Map<string, RunState>();
  return {
    async onStart(run) {
      const earlier = await options.earlier(run);
      const now = new Date().toISOString();
      const facts: SessionFacts = {
        session_id: run.sessionId,
        node_id: options.nodeId,
        created_at: earlier?.created_at ?? now,
        updated_at: now,
        outcome: "unfinished",
        custom: { ...earlier?.custom, ...options.custom },
        parent_session_id: options.parentSessionId,
        session_type: "default",
        repository: options.repository,
        job_id: options.try?.job_id ?? earlier?.job_id,
        try_number: options.try?.try_number ?? earlier?.try_number,
      };
      const userInput = excerpt(run.history.findLast((message) => message.role === "user"));
      const turns = [...(earlier?.turns ?? [])];
      runs.set(run.loopId, { facts, turns, counted: noSpend(), userInput, planUpdates: 0, approvals: 0 });
      await options.journal({ facts }, run);
    },

    onStored(message, run) {
      const state = runs.get(run.loopId);
      if (state && message.role === "user") state.userInput = excerpt(message);
    },

    onEvent({ type, loopId }) {
      const counter = type === "plan_updated" ? "planUpdates" : type === "awaiting_approval" && "approvals";
      const state = counter && runs.get(loopId);
      if (state) state[counter]++;
    },

    async onTurnEnd(raw, run) {
      const state = runs.get(run.loopId);
      if (!state) return;
      const turn = withSpend(unpricedTurn(raw, state, run), raw, options.price);
      state.turns.push(turn);
      state.counted = addSpend(state.counted, raw);
      state.planUpdates = state.approvals = 0;
      try {
        Object.assign(turn.custom, options.turnCustom?.(raw));
      } finally {
        await options.journal({ turn }, run);
      }
    },

    async onStop(summary, run) {
      const state = runs.get(run.loopId);
      if (!state) return;
      runs.delete(run.loopId);
      const { turns } = state;
      // What the run spent outside its turns, as when a hook calls a model before the run stops.
      const rest = addSpend(summary, state.counted, -1);
      const last = rest.usage.totalTokens > 0 && turns.pop();
      if (last) {
        const turn = withSpend(last, rest, options.price);
        turns.push(turn);
        await options.journal({ turn }, run);
      }
      const custom = { ...state.facts.custom, ...options.custom };
      const facts = { ...state.facts, updated_at: new Date().toISOString(), outcome: summary.outcome, custom };
      await options.journal({ facts }, run);
      await options.save(sessionMetrics(facts, turns), run);
    },
  };
}
