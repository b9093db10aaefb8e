import type * as z from "zod";
import type { ThinkingLevel } from "../../../core/provider.ts";
import type { Awaitable, JsonObject } from "../../../util/types.ts";
import type { ChatMessage, ChatTool, ChatToolCall, ChatUsage } from "../protocol/chat.ts";
import type { Fields } from "../protocol/messages.ts";

export interface Question {
  title?: string;
  message: string;
  /** The buttons' labels. */
  yes?: string;
  no?: string;
  danger?: boolean;
}

/** phi, as every handler sees it. */
export interface Host {
  /** The project's folder. The extension's own working directory is `extensionDir`. */
  readonly cwd: string;
  readonly extensionDir: string;
  readonly sessionId: string;
  readonly phiVersion: string;
  notify(message: string, level?: "info" | "warning" | "error"): void;
  /** Empty text clears it. */
  setStatus(text: string): void;
  /** False when there is nobody to ask. */
  confirm(question: string | Question): Promise<boolean>;
  /** Starts a prompt, or queues it behind the run in progress. */
  sendUserMessage(text: string): void;
}

export interface ToolOutput {
  /** What the model reads. */
  content: string;
  /** A one-line label for people. */
  detail?: string;
  /** A body for people, in place of the content. */
  output?: string;
  /** Show the body opened. */
  expanded?: boolean;
}

export interface ExtensionTool<Schema extends z.core.$ZodType = z.core.$ZodType> {
  name: string;
  description: string;
  input: Schema;
  /** Has no side effects, so it needs no approval, and other handlers may run while it waits. */
  readOnly?: boolean;
  /** 30 by default, 3600 at most. Past it, phi stops the extension. */
  timeoutSec?: number;
  /** One line that tells a person what this call does. */
  detail?(input: z.output<Schema>): Awaitable<string>;
  /** A throw becomes an error result. */
  run(input: z.output<Schema>, host: Host): Awaitable<ToolOutput | string>;
}

export interface Command {
  description: string;
  needsArgs?: boolean;
  /** `args` is the text after the name. `submit` is a prompt to run next. A throw fails the command. */
  run(args: string, host: Host): Awaitable<{ notify?: string; submit?: string } | void>;
}

interface CallInfo {
  toolName: string;
  toolCallId: string;
  input: JsonObject;
}

type Answer<Keys extends keyof Fields<"InterceptResponse">> = Partial<Pick<Fields<"InterceptResponse">, Keys>>;
type Interceptor<Request, Response> = (request: Request, host: Host) => Awaitable<Response | void>;

/** Returning nothing changes nothing. `context` is a note for the model that people do not see. */
export interface Interceptors {
  /** `handled` swallows the prompt. */
  user_input?: Interceptor<{ prompt: string }, Answer<"prompt" | "handled">>;
  /** Despite its name, `systemPromptAppend` is added to the user's message. */
  before_agent_start?: Interceptor<{ prompt: string }, Answer<"prompt" | "systemPromptAppend">>;
  /** Asked before any approval. A throw blocks the call. */
  tool_call?: Interceptor<CallInfo, Answer<"block" | "reason" | "context"> & { input?: JsonObject }>;
  tool_result?: Interceptor<
    CallInfo & { content: string; isError: boolean },
    Answer<"content" | "context" | "stop" | "reason">
  >;
  turn_stopping?: Interceptor<{ turnIndex: number }, Answer<"continue" | "prompt">>;
  session_before_switch?: Interceptor<{ reason: string; targetId: string }, Answer<"cancel" | "reason" | "toast">>;
}

type Listener<Event = object> = (event: Event & { sessionId: string }, host: Host) => Awaitable<void>;

export interface Listeners {
  session_start?: Listener<{ reason: string; previousSessionId: string }>;
  session_shutdown?: Listener<{ reason: string; targetSessionId: string }>;
  session_compact?: Listener;
  agent_start?: Listener;
  agent_end?: Listener;
  turn_start?: Listener<{ turnIndex: number }>;
  turn_end?: Listener<{ turnIndex: number }>;
  tool_execution_start?: Listener<CallInfo>;
  tool_execution_end?: Listener<{ toolName: string; toolCallId: string; isError: boolean }>;
}

export interface ChatRequest {
  systemPrompt: string;
  messages: ChatMessage[];
  tools: ChatTool[];
  /** A thinking level; empty when thinking is off. */
  think: string;
  /** Fires when phi no longer wants the reply. */
  signal: AbortSignal;
}

export interface ChatDelta {
  content?: string;
  reasoning?: string;
  toolCalls?: ChatToolCall[];
  usage?: ChatUsage;
}

/** A model that the extension answers for itself (`stream`), or one that phi calls at `baseUrl`. */
export type Model = {
  contextWindow?: number;
  imageEnabled?: boolean;
  thinkEnabled?: boolean;
  thinkLevel?: ThinkingLevel;
} & (
  | { stream(request: ChatRequest, host: Host): AsyncIterable<ChatDelta> | Iterable<ChatDelta> }
  | { baseUrl: string; api?: "OpenAI" | "OpenAIResponses" | "Anthropic" | "Gemini"; apiKey?: string; preset?: string }
);

export interface ExtensionDefinition {
  name: string;
  version?: string;
  tools?: readonly ExtensionTool[];
  /** By name, without the slash. */
  commands?: Record<string, Command>;
  intercept?: Interceptors;
  on?: Listeners;
  models?: Record<string, Model>;
}
