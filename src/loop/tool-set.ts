import { awaitable } from "../core/async.ts";
import { messageOf } from "../core/errors.ts";
import type { PendingCall } from "../core/hooks.ts";
import type { ToolCall } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";
import type { Awaitable, JsonObject } from "../core/types.ts";
import { compileJsonSchema, didYouMean, type SchemaCheck } from "../core/validation.ts";

export interface ToolSet {
  byName: ReadonlyMap<string, Tool>;
  /** What the model is told of. */
  offered: readonly Tool[];
}

export type ResolvedCall = (PendingCall & { problem?: undefined }) | { call: ToolCall; tool?: Tool; problem: string };

const sets = new WeakMap<readonly Tool[], ToolSet>();
const checks = new WeakMap<Tool, Promise<SchemaCheck>>();

/** A later tool replaces an earlier namesake, in its place. */
export function toolSet(tools: readonly Tool[]): ToolSet {
  return sets.getOrInsertComputed(tools, indexed);
}

function indexed(tools: readonly Tool[]): ToolSet {
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  return { byName, offered: [...byName.values()].filter((tool) => !tool.hidden) };
}

/** Finds the tool that a call really means, and checks the arguments. */
export function resolveCall(tools: ToolSet, call: ToolCall, redirected: boolean = false): Awaitable<ResolvedCall> {
  const tool = tools.byName.get(call.name);
  if (!tool || (redirected && tool.redirect)) {
    return { call, problem: `There is no tool named ${call.name}.${didYouMean(call.name, [...tools.byName.keys()])}` };
  }
  if (call.invalid) return { call, tool, problem: `Not run: ${call.invalid}` };
  try {
    const input = parseArguments(tool, call.arguments);
    return input instanceof Promise || tool.redirect ? follow(tools, { call, tool }, input) : { call, tool, input };
  } catch (error) {
    return invalid(call, tool, error);
  }
}

/** For the calls whose check takes time, or that stand in for another. */
async function follow(
  tools: ToolSet,
  { call, tool }: Omit<PendingCall, "input">,
  checking: unknown,
): Promise<ResolvedCall> {
  try {
    const input = await checking;
    return tool.redirect ? await resolveCall(tools, { ...call, ...tool.redirect(input) }, true) : { call, tool, input };
  } catch (error) {
    return invalid(call, tool, error);
  }
}

function invalid(call: ToolCall, tool: Tool, error: unknown): ResolvedCall {
  return { call, tool, problem: `Invalid arguments for ${call.name}: ${messageOf(error)}` };
}

/** Gives the tool's input, to be awaited, or throws the reasons why the arguments do not fit. */
export function parseArguments(tool: Tool, args: JsonObject): unknown {
  return tool.parse ? awaitable(tool.parse(args)) : checkedArguments(tool, args);
}

async function checkedArguments(tool: Tool, args: JsonObject): Promise<JsonObject> {
  const check = await checks.getOrInsertComputed(tool, () => compileJsonSchema(tool.parameters));
  const reasons = check(args);
  if (reasons) throw new Error(reasons);
  // The arguments are part of the history, which a tool must not be able to change.
  return structuredClone(args);
}
