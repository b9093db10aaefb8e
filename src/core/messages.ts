import type { JsonObject } from "../util/types.ts";
import type { Usage } from "./usage.ts";

interface Block {
  /** The provider's own JSON to replay with this block: signatures, encrypted or whole items. */
  opaque?: unknown;
}

export interface TextBlock extends Block {
  type: "text";
  text: string;
}

export interface ImageBlock extends Block {
  type: "image";
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface ThinkingBlock extends Block {
  type: "thinking";
  thinking: string;
}

export interface ToolCall extends Block {
  type: "toolCall";
  id: string;
  name: string;
  arguments: JsonObject;
  /** Why the model's argument text was unusable. `arguments` is then `{}`, and the call never runs. */
  invalid?: string;
}

export type InputBlock = TextBlock | ImageBlock;
export type ReplyBlock = TextBlock | ThinkingBlock | ToolCall;

export interface TurnId {
  /** `<sessionId>.<n>`, where n counts the session's runs from 1. */
  loopId: string;
  turnIndex: number;
}

interface Stamped {
  /** Epoch milliseconds. Order is by position in history, never by this. */
  timestamp: number;
  turnId?: TurnId;
  /** Place in the conversation tree; present only when braking is on. */
  nodeId?: number;
  parentId?: number;
}

/** `hook` also covers a failed check that sends the model back, and `output` gives the form of a run's answer. */
export const MESSAGE_SOURCES = ["steering", "followUp", "hook", "output"] as const;

export interface UserMessage extends Stamped {
  role: "user";
  content: InputBlock[];
  /** Absent for a run's prompt. */
  source?: (typeof MESSAGE_SOURCES)[number];
  /** What a coding agent tells the model ahead of this prompt: its directory, mode, check and so on. */
  terms?: string;
}

/** `paused` and `contextCompacted` both mean: call the model again. */
export type ReplyStopReason =
  "stop" | "toolUse" | "length" | "error" | "aborted" | "guardRail" | "paused" | "contextCompacted";

export interface AssistantMessage extends Stamped {
  role: "assistant";
  content: ReplyBlock[];
  stopReason: ReplyStopReason;
  /** The vendor's own word for `stopReason`. */
  rawStopReason?: string;
  api: string;
  provider: string;
  model: string;
  /** Absent when the provider reported none. */
  usage?: Usage;
  errorMessage?: string;
  /** Identifies the system prompt, tools and messages that this reply's reasoning is bound to. */
  prefix?: string;
}

export interface ToolResultMessage extends Stamped {
  role: "toolResult";
  content: InputBlock[];
  toolCallId: string;
  toolName: string;
  isError: boolean;
  /** JSON for programs and people; the model never sees it. */
  details?: unknown;
}

/** App-only data: saved with the conversation and never sent. Kinds that start with `phi.` are phi's own. */
export interface ExtensionMessage extends Stamped {
  role: "extension";
  kind: string;
  data?: unknown;
}

export type ModelMessage = UserMessage | AssistantMessage | ToolResultMessage;

/** Once stored, a message is never changed, so work done on one can be cached by its identity. */
export type Message = ModelMessage | ExtensionMessage;

export type Prompt = string | Message | readonly Message[];

export function textBlock(text: string): TextBlock {
  return { type: "text", text };
}

export function userMessage(content: string | InputBlock[]): UserMessage {
  return { role: "user", content: typeof content === "string" ? [textBlock(content)] : content, timestamp: Date.now() };
}

export function extensionMessage(kind: string, data: unknown): ExtensionMessage {
  return { role: "extension", kind, data, timestamp: Date.now() };
}

export function promptMessages(prompt: Prompt): readonly Message[] {
  if (typeof prompt === "string") return [userMessage(prompt)];
  return "role" in prompt ? [prompt] : prompt;
}

export function fromSource(source: UserMessage["source"], message: Message): Message {
  return message.role === "user" ? { ...message, source } : message;
}

export function textOf(holder: { content: readonly (InputBlock | ReplyBlock)[] }, separator: string = ""): string {
  return holder.content.flatMap((block) => (block.type === "text" ? block.text : [])).join(separator);
}

export function toolCallsOf(message: AssistantMessage): ToolCall[] {
  return message.content.filter((block) => block.type === "toolCall");
}

/** False for app-only messages and for failed or aborted replies, which stay in history but are never sent. */
export function isSendable(message: Message): message is ModelMessage {
  if (message.role !== "assistant") return message.role !== "extension";
  return message.stopReason !== "error" && message.stopReason !== "aborted";
}
