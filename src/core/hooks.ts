import type { Awaitable, JsonObject } from "../util/types.ts";
import type { ProviderError } from "./errors.ts";
import type { AgentEvent, Ending, EventListener, EventPayload, Notice, RunSummary } from "./events.ts";
import type { AssistantMessage, Message, Prompt, ToolCall, ToolResultMessage } from "./messages.ts";
import type { Delta, ModelConfig, ModelRequest, Reply, RequestOptions } from "./provider.ts";
import type { Tool, ToolResult } from "./tool.ts";
import type { Spend } from "./usage.ts";
import type { Workspace } from "./workspace.ts";

/** Per run, sub-agents and summaries included. Checked before each turn. */
export interface Limits {
  /** 50 by default. */
  maxTurns?: number;
  /** Input and output tokens, but not cache reads. 1,000,000 by default. */
  maxTotalTokens?: number;
  /** Also cancels work in flight. Waits for approval do not count. 10 minutes by default. */
  maxDurationMs?: number;
  /** Time that counts toward `maxDurationMs` as spent before the run, such as on setting it up. */
  elapsedMs?: number;
  /** USD. Refused at the start for a model with no known price. */
  maxCost?: number;
}

/** A model call outside the conversation, such as a summary. */
export interface SideRequest extends RequestOptions, Pick<ModelRequest, "system" | "messages" | "output"> {
  model?: ModelConfig;
  /** Only declared: the reply's calls are not run. */
  tools?: ModelRequest["tools"];
  signal?: AbortSignal;
}

/** A run with a history of its own, inside its parent's limits and gates. */
export interface ChildRun {
  agentId: string;
  prompt: Prompt;
  systemPrompt: string;
  tools: readonly Tool[];
  model?: ModelConfig;
  limits?: Limits;
  workspace?: Workspace;
  signal: AbortSignal;
  onEvent: EventListener;
}

/** The run in progress, as hooks and tools see it. */
export interface RunContext {
  readonly sessionId: string;
  readonly loopId: string;
  /** Present in a sub-agent's run. */
  readonly parentLoopId?: string;
  readonly turnIndex: number;
  readonly signal: AbortSignal;
  readonly workspace: Workspace;
  /** All messages of all runs. The array keeps its identity, and only grows, until a reset or restore. */
  readonly history: readonly Message[];
  /** What this run has used so far. */
  readonly spend: Spend;
  /** Assignments take effect at the next model call. */
  model: ModelConfig;
  tools: readonly Tool[];
  systemPrompt: string;
  /** Adds to history. While tool calls are open, a message that the model would see waits for their results. */
  append(message: Message): Promise<void>;
  emit(event: EventPayload): Awaitable<void>;
  notice(level: Notice["level"], message: string): void;
  /** Ends the run after this turn, as `userStop` by default. Calls that have not started are skipped. */
  stop(ending?: Ending): void;
  /** Stops the run's clock while a person is being asked. */
  pauseClock(): Disposable;
  /** Calls a model outside the conversation, with the run's retries and at its expense. Throws if the call fails. */
  complete(request: SideRequest): Promise<AssistantMessage>;
  runChild(child: ChildRun): Promise<RunSummary>;
}

export interface PendingCall {
  call: ToolCall;
  tool: Tool;
  /** `call.arguments` once checked: what `tool.run` and `tool.access` get. */
  input: unknown;
}

export type GateDecision =
  | { block: string }
  | {
      /** Replaces the arguments, which are checked again. */
      arguments?: JsonObject;
      /** Where this call alone runs: how an approval widens what it may touch. */
      workspace?: Workspace;
    };

export interface ModelFailure {
  error: ProviderError;
  request: ModelRequest;
  /** How often this turn's `onModelError` hooks have already asked for a retry. */
  recoveries: number;
}

export type StoppingDecision = { continueWith: Prompt } | { fail: Ending };

/** Raw figures of one turn. Its spend covers sub-agents and summaries too. */
export interface TurnRecord extends Spend {
  turnIndex: number;
  /** Epoch milliseconds. */
  startedAt: number;
  durationMs: number;
  /** Absent if no delta came. */
  timeToFirstTokenMs?: number;
  modelMs: number;
  toolMs: number;
  /** With retries. */
  modelCalls: number;
  /** Absent if the turn ended before the model was called. */
  message?: AssistantMessage;
  toolResults: ToolResultMessage[];
  /** Present if this turn ended the run. */
  ending?: Ending;
}

type Hook<Input, Output = void> = (input: Input, run: RunContext) => Awaitable<Output | void>;
type RunHook = (run: RunContext) => Awaitable<void>;

/**
 * A bundle of hooks. Those of one kind are awaited in the order of registration, and one that returns a value hands
 * it to the next. A hook that throws is reported and skipped, except where noted.
 */
export interface Hooks {
  /** Run this bundle in sub-agents too. Its `gateTool` always is. */
  subAgents?: boolean;
  /** Values to mask from the start, such as a key that the hooks use. */
  secrets?: readonly (string | undefined)[];

  /** Before a run starts: returns other messages, or none (`[]`) to swallow the prompt. */
  onInput?: Hook<readonly Message[], readonly Message[]>;
  /** Once, before an agent's first run; not when it resumes a conversation. */
  beforeAll?: RunHook;
  onStart?: RunHook;
  /** Returning false, or throwing, ends the run. */
  beforeTurn?: Hook<{ history: readonly Message[]; turnIndex: number }, boolean>;
  /**
   * Turns history into what the model sees; app-only messages are dropped afterwards. Return the same objects for the
   * same messages from turn to turn. Throwing a `PhiError` fails the run.
   */
  buildView?: Hook<readonly Message[], readonly Message[]>;
  /** Changes this request only, not history. */
  beforeCompletion?: Hook<ModelRequest, ModelRequest>;
  /** Wraps each attempt at a model call, retries and summaries too, and may hold it back. A throw fails the attempt. */
  aroundAttempt?: (attempt: { request: ModelRequest; send: () => Promise<Reply> }, run: RunContext) => Promise<Reply>;
  onStream?: Hook<{ delta: Delta; message: AssistantMessage }>;
  /** After retries are spent or pointless. True tries again, with the view built anew and `run.model` as it now is. */
  onModelError?: Hook<ModelFailure, boolean>;
  afterCompletion?: Hook<AssistantMessage, AssistantMessage>;
  /** Before any message is stored. */
  onNewMessage?: Hook<Message, Message>;
  /** After any message is stored, and before anything else happens. */
  onStored?: Hook<Message>;
  beforeTool?: Hook<ToolCall>;
  /** The first block ends the chain, and a throw blocks. */
  gateTool?: Hook<PendingCall, GateDecision>;
  /** For calls that ran. */
  afterTool?: Hook<PendingCall & { result: ToolResult }, ToolResult>;
  /** After a turn's results are stored. */
  afterEach?: RunHook;
  afterTurn?: Hook<{ history: readonly Message[] } & Spend>;
  onTurnEnd?: Hook<TurnRecord>;
  /** When the model or a tool would end the run. The first decision ends the chain, and a throw fails the run. */
  onStopping?: Hook<Ending, StoppingDecision>;
  onStop?: Hook<RunSummary>;

  /** Replaces an event before any listener sees it. */
  beforeEvent?: (event: AgentEvent) => AgentEvent | void;
  onEvent?: EventListener;
}

export type HookName = Exclude<keyof Hooks, "subAgents" | "secrets">;
