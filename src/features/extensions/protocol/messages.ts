export const PROTOCOL_VERSION = 1;

export const CAPS = {
  commands: 1,
  tools: 2,
  events: 4,
  intercepts: 8,
  models: 16,
  largeFrames: 32,
  overlappingTools: 64,
} as const;

/** What an extension can ask to be told of. */
export const EVENTS = {
  tool_execution_start: 3,
  tool_execution_end: 4,
  session_start: 5,
  session_shutdown: 6,
  agent_start: 9,
  agent_end: 10,
  turn_start: 11,
  turn_end: 12,
  session_compact: 15,
} as const;

/** What an extension can ask to decide. These share one range of codes with the events. */
export const INTERCEPTS = {
  tool_call: 1,
  tool_result: 2,
  session_before_switch: 7,
  before_agent_start: 8,
  user_input: 13,
  turn_stopping: 14,
} as const;

export type EventName = keyof typeof EVENTS;
export type InterceptName = keyof typeof INTERCEPTS;

/** The protocol's byte fields all hold JSON text, so they are `str` too. `?` means: not written when zero. */
interface FieldValues {
  str: string;
  u16: number;
  u32: number;
  "u32?": number;
  bool: boolean;
  "bool?": boolean;
  "u16[]": readonly number[];
}

export type FieldType = keyof FieldValues;
export type FieldValue = FieldValues[FieldType];

/** Every message: its frame type and its fields. A field's tag is its place, counted from 1, so only ever append. */
export const MESSAGES = {
  Hello: [1, { name: "str", version: "str", caps: "u32", protocol: "u16" }],
  Ready: [2, {}],
  RegisterCommand: [3, { name: "str", description: "str", needsArgs: "bool?" }],
  RegisterTool: [
    4,
    { name: "str", description: "str", schemaJson: "str", timeoutSec: "u32?", hasDetail: "bool?", readable: "bool?" },
  ],
  Subscribe: [5, { events: "u16[]", intercept: "u16[]" }],
  CommandResponse: [6, { ok: "bool", error: "str", notify: "str", submit: "str" }],
  ToolResult: [7, { content: "str", detail: "str", output: "str", isError: "bool", error: "str", expanded: "bool?" }],
  InterceptResponse: [
    8,
    {
      block: "bool",
      stop: "bool",
      cancel: "bool",
      reason: "str",
      input: "str",
      content: "str",
      context: "str",
      systemPromptAppend: "str",
      toast: "str",
      handled: "bool",
      prompt: "str",
      continue: "bool",
    },
  ],
  ShutdownAck: [9, {}],
  Notify: [10, { level: "str", message: "str", status: "str", statusSet: "bool" }],
  HostRequest: [11, { method: "str", arg: "str" }],
  ToolDetailResult: [12, { detail: "str" }],
  RegisterModel: [
    13,
    {
      name: "str",
      api: "str",
      baseUrl: "str",
      apiKey: "str",
      preset: "str",
      contextWindow: "u32?",
      imageEnabled: "bool?",
      thinkEnabled: "bool?",
      thinkLevel: "str",
      conn: "str",
    },
  ],
  ModelStream: [
    14,
    { type: "str", content: "str", reasoning: "str", toolCalls: "str", usageJson: "str", error: "str" },
  ],

  HelloAck: [100, { protocol: "u16", phiVersion: "str", cwd: "str", sessionId: "str", extensionDir: "str" }],
  CommandInvoked: [101, { name: "str", args: "str" }],
  ToolInvoke: [102, { name: "str", args: "str" }],
  Event: [
    103,
    {
      event: "u16",
      toolName: "str",
      toolCallId: "str",
      input: "str",
      isError: "bool",
      prompt: "str",
      reason: "str",
      turnIndex: "u32",
      sessionId: "str",
      previousSessionId: "str",
      targetSessionId: "str",
    },
  ],
  Intercept: [
    104,
    {
      event: "u16",
      toolName: "str",
      toolCallId: "str",
      input: "str",
      content: "str",
      isError: "bool",
      errText: "str",
      prompt: "str",
      reason: "str",
      targetId: "str",
      turnIndex: "u32",
    },
  ],
  Shutdown: [105, {}],
  HostResult: [106, { ok: "bool", error: "str", body: "str" }],
  SessionMeta: [107, { sessionId: "str", cwd: "str" }],
  ToolDetailInvoke: [108, { name: "str", args: "str" }],
  ModelInvoke: [109, { model: "str", messagesJson: "str", toolsJson: "str", systemPrompt: "str", think: "str" }],
  ModelCancel: [110, {}],
} as const satisfies Record<string, readonly [number, Record<string, FieldType>]>;

export type MessageName = keyof typeof MESSAGES;

type Values<Types> = {
  -readonly [Key in keyof Types]: Types[Key] extends FieldType ? FieldValues[Types[Key]] : never;
};

/** A decoded message. An absent field reads as zero, false or empty. */
export type Fields<Name extends MessageName> = Values<(typeof MESSAGES)[Name][1]>;

/** The message that answers each of the host's calls. */
export const REPLIES = {
  CommandInvoked: "CommandResponse",
  ToolInvoke: "ToolResult",
  Intercept: "InterceptResponse",
  ToolDetailInvoke: "ToolDetailResult",
  ModelInvoke: "ModelStream",
} as const satisfies Partial<Record<MessageName, MessageName>>;

export type CallName = keyof typeof REPLIES;
export type ReplyTo<Name extends CallName> = Fields<(typeof REPLIES)[Name]>;
