import type { EventListener } from "../core/events.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Message, Prompt } from "../core/messages.ts";
import { checkSessionId, isSessionId, newSessionId } from "../core/session-id.ts";
import type { Tool } from "../core/tool.ts";
import { AgentRun, type RunResult } from "./agent-run.ts";
import type { AgentOptions, PromptOptions } from "./options.ts";
import { checkedPrompt } from "./queue.ts";
import { assertContinuable, newState, openResources, runAgent } from "./run-agent.ts";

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
  return runOnce(checkedPrompt(prompt), context, options);
}

/** As `agentLoop`, on the history as it is. Throws if that is empty or ends with the model's reply. */
export function agentLoopContinue<Output = unknown>(
  context: LoopContext,
  options: AgentLoopOptions<Output>,
): AgentRun<RunResult<Output>> {
  if (!options.context?.history) assertContinuable(context.messages);
  return runOnce([], context, options);
}

function runOnce<Output>(
  prompts: readonly Message[],
  { systemPrompt = "", messages, tools }: LoopContext,
  given: AgentLoopOptions<Output>,
): AgentRun<RunResult<Output>> {
  const { sessionId = sessionOf(messages) ?? newSessionId(), signal, onEvent } = given;
  const options = { ...given, tools };
  const resources = openResources(options, () => {});
  // Caches are keyed by a message's identity, and the caller may have edited one since, so the run works on copies.
  const copies = messages.map((message) => ({ ...message }));
  const state = newState({
    sessionId: checkSessionId(sessionId),
    systemPrompt,
    messages: copies,
    toolkit: resources.toolkit,
  });
  const mirror: Hooks = { onStored: (message) => void messages.push(message), onEvent };
  const checkHistory = prompts.length === 0 ? assertContinuable : undefined;
  return new AgentRun(async (listener) => {
    await using _resources = resources;
    const mirrored = { ...options, hooks: [mirror, ...(options.hooks ?? [])] };
    const hooks = [{ onEvent: listener }];
    return await runAgent<Output>(prompts, { options: mirrored, resources, state, hooks, signal, checkHistory });
  }, signal);
}

/** Runs over one history share a session id, which providers use to find their prompt cache. */
function sessionOf(messages: readonly Message[]): string | undefined {
  const [id = ""] = messages.findLast(({ turnId }) => turnId)?.turnId?.loopId.split(".") ?? [];
  return isSessionId(id) ? id : undefined;
}
