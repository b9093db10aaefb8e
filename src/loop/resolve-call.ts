import type { PendingCall } from "../core/hooks.ts";
import type { ToolCall } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";
import { messageOf } from "../util/errors.ts";
import type { JsonObject } from "../util/types.ts";
import { compileJsonSchema, didYouMean, type SchemaCheck } from "../util/validation.ts";

interface ToolIndex {
  byName: ReadonlyMap<string, Tool>;
  /** What the model is told of. */
  offered: readonly Tool[];
}

export type ResolvedCall = (PendingCall & { problem?: undefined }) | { call: ToolCall; tool?: Tool; problem: string };

const indexes = new WeakMap<readonly Tool[], ToolIndex>();
const checks = new WeakMap<Tool, Promise<SchemaCheck>>();

/** A later tool replaces an earlier namesake, in its place. Cached, so that requests get the same array each turn. */
export function indexTools(tools: readonly Tool[]): ToolIndex {
  return indexes.getOrInsertComputed(tools, () => {
    const byName = new Map(tools.map((tool) => [tool.name, tool]));
    return { byName, offered: [...byName.values()].filter((tool) => !tool.hidden) };
  });
}

/** Finds the tool that a call really means, and checks the arguments. */
export async function resolveCall(tools: readonly Tool[], call: ToolCall, redirected?: true): Promise<ResolvedCall> {
  const { byName } = indexTools(tools);
  const tool = byName.get(call.name);
  if (!tool || (redirected && tool.redirect)) {
    return { call, problem: `There is no tool named ${call.name}.${didYouMean(call.name, [...byName.keys()])}` };
  }
  if (call.invalid) return { call, tool, problem: `Not run: ${call.invalid}` };
  try {
    const input = await parseToolInput(tool, call.arguments);
    return tool.redirect ? await resolveCall(tools, { ...call, ...tool.redirect(input) }, true) : { call, tool, input };
  } catch (error) {
    return { call, tool, problem: `Invalid arguments for ${call.name}: ${messageOf(error)}` };
  }
}

/** Throws the reasons why the arguments do not fit. */
export async function parseToolInput(tool: Tool, args: JsonObject): Promise<unknown> {
  if (tool.parse) return tool.parse(args);
  const check = await checks.getOrInsertComputed(tool, () => compileJsonSchema(tool.parameters));
  const reasons = check(args);
  if (reasons) throw new Error(reasons);
  // The arguments are part of the history, which a tool must not be able to change.
  return structuredClone(args);
}
