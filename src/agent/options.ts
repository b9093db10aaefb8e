import type { ContextOptions } from "../context/index.ts";
import type { Renderer } from "../core/events.ts";
import type { Limits, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { Tool, Toolbox } from "../core/tool.ts";
import { checkChoice, checkLoopOptions, checkNumbers, type LoopOptions } from "../loop/options.ts";
import type { Safety, SafetyOptions } from "../safety/index.ts";
import type { Session } from "../session/session.ts";
import { UsageError } from "../util/errors.ts";
import type { Awaitable, Env } from "../util/types.ts";
import type { History } from "./custom-history.ts";
import { QUEUE_MODES, type QueueMode } from "./queue.ts";
import type { OutputOption } from "./structured-output.ts";
import type { SystemPromptParts } from "./system-prompt.ts";

/** Replacements for the agent's memory and for its way of running commands and touching files. Both stay yours to close. */
export interface CustomContext extends Pick<SafetyOptions, "workspace"> {
  history?: History;
}

/** Where tools act, and what they may do there. */
export interface WorkspaceOptions {
  /** The process's own by default. */
  cwd?: string;
  env?: Env;
  /** Mode, rules and approvals, or what `createSafety` made of them. The default is the `workspace` mode. */
  safety?: Omit<SafetyOptions, "cwd" | "env" | "workspace"> | Safety;
  context?: CustomContext;
}

/** Text for the end of the system prompt, made once, when the agent first starts. A throw fails the run. */
export type PromptSection = (run: RunContext) => Awaitable<string>;

export interface AgentOptions extends LoopOptions, WorkspaceOptions, ContextOptions {
  /** Names the agent in events. */
  id?: string;
  /** The empty string for none. */
  systemPrompt?: string | SystemPromptParts;
  promptSections?: readonly PromptSection[];
  /** A later tool replaces an earlier namesake. */
  tools?: readonly Tool[];
  toolboxes?: readonly Toolbox[];
  /** The form of every run's final answer. */
  output?: OutputOption;
  renderer?: Renderer;
  steeringMode?: QueueMode;
  followUpMode?: QueueMode;
  sessionId?: string;
  /** A conversation to resume. */
  messages?: readonly Message[];
  /** From `openSession`: resumes its conversation and stores what is added. In place of `sessionId` and `messages`. */
  session?: Session;
}

export interface PromptOptions<Output = unknown> {
  signal?: AbortSignal;
  /** For this run alone. */
  output?: OutputOption<Output>;
  limits?: Limits;
}

/** Throws a `UsageError` that names the first option that cannot be right. */
export function checkOptions(options: AgentOptions): void {
  const { tools = [], compaction, session } = options;
  checkLoopOptions(options);
  checkChoice("steeringMode", options.steeringMode, QUEUE_MODES);
  checkChoice("followUpMode", options.followUpMode, QUEUE_MODES);
  if (!Array.isArray(tools) || !tools.every((tool?: Tool) => tool?.name && "parameters" in tool)) {
    throw new UsageError("tools must be a list of tools, such as defineTool makes.");
  }
  if (session && (options.sessionId !== undefined || options.messages || options.context?.history)) {
    throw new UsageError("A session has its own id and history. Leave out sessionId, messages and context.history.");
  }
  const { maxContextTokens, maxSummaryTokens, toolOutputMaxLines, keepFirst, keepRecent } = compaction || {};
  checkNumbers({ maxContextTokens, maxSummaryTokens, toolOutputMaxLines }, 1, "compaction.");
  checkNumbers({ keepFirst, keepRecent }, 0, "compaction.");
}
