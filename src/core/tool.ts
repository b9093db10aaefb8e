import * as z from "zod";
import { type Awaitable, isObject, type JsonObject, type JsonSchema } from "../util/types.ts";
import { describeIssues } from "../util/validation.ts";
import type { UserEvent } from "./events.ts";
import type { RunContext } from "./hooks.ts";
import { type InputBlock, textBlock } from "./messages.ts";
import type { ToolSpec } from "./provider.ts";
import type { Workspace } from "./workspace.ts";

export interface ToolResult {
  content: InputBlock[];
  isError?: boolean;
  /** JSON for programs and people; the model never sees it. */
  details?: unknown;
  /** Ends the run after this turn. */
  stop?: "requestedByTool" | "handoff";
}

/** The keys of `details` that renderers know. */
export interface DisplayDetails {
  /** Replaces the call's one-line label. */
  label?: string;
  /** A body for people, in place of the content. */
  output?: string;
  /** Show the body opened. */
  expanded?: boolean;
  /** A unified diff of what the call changed. */
  diff?: string;
  exitCode?: number;
}

export interface ToolContext {
  toolCallId: string;
  workspace: Workspace;
  /** Fires on abort, at the run's time limit and at the tool's timeout. */
  signal: AbortSignal;
  run: RunContext;
  /** Shows new partial output, as `tool_execution_update`. */
  update: (partialResult: string) => void;
  /** Sends a `user_event`. */
  emit: (event: UserEvent) => Awaitable<void>;
}

/** What a call would touch, for modes, rules and approvals to judge. */
export type Access =
  | { kind: "read" | "write"; path: string }
  | { kind: "command"; command: string }
  | { kind: "external"; destructive?: boolean };

export interface Tool<Input = unknown> extends ToolSpec {
  /** A name for people; `name` by default. */
  readonly label?: string;
  /** Names that models know from other agents. They are not offered, but a call to one runs this tool. */
  readonly aliases?: readonly string[];
  /** A tool that is not read-only is exclusive: it waits for earlier calls and holds back later ones. */
  readonly readOnly?: boolean;
  readonly timeoutMs?: number;
  /** May be put behind `find_tools` when there are many tools. `parameters` may then be a lazy getter. */
  readonly deferrable?: boolean;
  /** Can be called, but is not offered to the model. */
  readonly hidden?: boolean;
  /** Values to mask from the start, such as a key that the tool uses. */
  readonly secrets?: readonly (string | undefined)[];
  /** Checks its own arguments, and may take more than its schema says: a call that phi cannot repair reaches it as it is. */
  readonly lenient?: boolean;
  /** Checks the model's arguments, or throws. Without it they are checked against `parameters`. */
  parse?(args: JsonObject): Input;
  /** Rewrites arguments that failed the check, such as those that a model named as another agent's tool does. */
  repair?(args: JsonObject): JsonObject;
  /** Absent for the embedding program's own tools, which need no approval. */
  access?(input: Input): Access;
  /** One line that tells a person what this call does, such as its command or path. */
  detail?(input: Input): Awaitable<string>;
  /** Makes this tool a stand-in: hooks, rules and events see the call that it returns. */
  redirect?(input: Input): { name: string; arguments: JsonObject };
  /** A throw becomes an error result. */
  run(input: Input, context: ToolContext): Awaitable<ToolResult | string>;
}

/** A source of tools, asked once, when the agent first starts. */
export type Toolbox = () => Awaitable<readonly Tool[]>;

export interface ToolDefinition<Schema extends z.core.$ZodType> extends Omit<
  Tool<z.output<Schema>>,
  "parameters" | "parse"
> {
  input: Schema;
}

/** Makes a tool whose input type, check and JSON Schema all come from one zod schema. */
export function defineTool<Schema extends z.core.$ZodType>(definition: ToolDefinition<Schema>): Tool<z.output<Schema>> {
  const { input, ...tool } = definition;
  return { ...tool, parameters: jsonSchemaOf(input), parse: (args) => parseInput(input, args) };
}

/** Throws the reasons why the arguments do not fit. */
export function parseInput<Schema extends z.core.$ZodType>(schema: Schema, args: JsonObject): z.output<Schema> {
  const parsed = z.safeParse(schema, args);
  if (!parsed.success) throw new Error(describeIssues(parsed.error));
  return parsed.data;
}

/** The JSON Schema of what a zod schema accepts, without the parts that tell a model nothing. */
export function jsonSchemaOf(schema: z.core.$ZodType): JsonSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, {
    io: "input",
    override: ({ jsonSchema }) => {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return rest;
}

export function errorResult(message: string): ToolResult {
  return { content: [textBlock(message)], isError: true };
}

/** What renderers know of a result's `details`, which may hold anything. */
export function displayDetails({ details }: Pick<ToolResult, "details">): DisplayDetails {
  const { label, output, expanded, diff, exitCode } = isObject(details) ? details : {};
  const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  return {
    label: text(label),
    output: text(output),
    diff: text(diff),
    expanded: expanded === true,
    exitCode: typeof exitCode === "number" ? exitCode : undefined,
  };
}
