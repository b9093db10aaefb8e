import type { EventListener } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Message, Prompt } from "../core/messages.ts";
import { isSessionId } from "../core/session-id.ts";
import type { Tool } from "../core/tool.ts";
import { AgentRun, type RunResult } from "./agent-run.ts";
import { Agent } from "./agent.ts";
import type { AgentOptions, PromptOptions } from "./options.ts";

/** State that the caller keeps. A run appends to `messages`; between runs it may be edited freely. */
export interface LoopContext {
  systemPrompt?: string;
  messages: Message[];
  tools?: readonly Tool[];
}

type OwnState = keyof LoopContext | "session" | "steeringMode" | "followUpMode" | "output";

export interface AgentLoopOptions<Output = unknown> extends Omit<AgentOptions, OwnState>, PromptOptions<Output> {
  onEvent?: EventListener;
}

/** One run that keeps nothing afterwards. Modes, approvals, masking and compaction apply as they do to an `Agent`. */
export function agentLoop<Output = unknown>(
  prompt: Prompt,
  context: LoopContext,
  options: AgentLoopOptions<Output>,
): AgentRun<RunResult<Output>> {
  return runOnce(context, options, (agent) => agent.prompt(prompt, options));
}

/** As `agentLoop`, on the history as it is. Throws if that is empty or ends with the model's reply. */
export function agentLoopContinue<Output = unknown>(
  context: LoopContext,
  options: AgentLoopOptions<Output>,
): AgentRun<RunResult<Output>> {
  return runOnce(context, options, (agent) => agent.continue(options));
}

function runOnce<Output>(
  { systemPrompt = "", messages, tools }: LoopContext,
  options: AgentLoopOptions<Output>,
  start: (agent: Agent) => AgentRun<RunResult<Output>>,
): AgentRun<RunResult<Output>> {
  const { sessionId = sessionOf(messages), hooks = [], onEvent } = options;
  const mirror: Hooks = { onStored: (message) => void messages.push(message), onEvent };
  // What was worked out for a message is remembered by its identity, and the caller may have edited it since.
  const copies = messages.map((message) => ({ ...message }));
  const agent = new Agent({ ...options, systemPrompt, messages: copies, tools, sessionId, hooks: [mirror, ...hooks] });
  const run = start(agent);
  return new AgentRun(async (listener) => {
    await using owned = agent;
    owned.subscribe(listener);
    return await run.result;
  }, options.signal);
}

/** Runs over one history share a session id, which providers use to find their prompt cache. */
function sessionOf(messages: readonly Message[]): string | undefined {
  const [id = ""] = messages.findLast(({ turnId }) => turnId)?.turnId?.loopId.split(".") ?? [];
  return isSessionId(id) ? id : undefined;
}
