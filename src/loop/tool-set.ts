import type { Tool } from "../core/tool.ts";
import type { JsonObject } from "../core/types.ts";
import { compileJsonSchema, type SchemaCheck } from "../core/validation.ts";

export interface ToolSet {
  byName: ReadonlyMap<string, Tool>;
  /** What the model is told of. */
  offered: readonly Tool[];
}

const sets = new WeakMap<readonly Tool[], ToolSet>();
const checks = new WeakMap<Tool, Promise<SchemaCheck>>();

/** A later tool replaces an earlier namesake, in its place. */
export function toolSet(tools: readonly Tool[]): ToolSet {
  return sets.getOrInsertComputed(tools, () => {
    const byName = new Map(tools.map((tool) => [tool.name, tool]));
    return { byName, offered: [...byName.values()].filter((tool) => !tool.hidden) };
  });
}

/** Gives the tool's input, to be awaited, or throws the reasons why the arguments do not fit. */
export function parseArguments(tool: Tool, args: JsonObject): unknown {
  return tool.parse ? tool.parse(args) : checkedArguments(tool, args);
}

async function checkedArguments(tool: Tool, args: JsonObject): Promise<JsonObject> {
  const check = await checks.getOrInsertComputed(tool, () => compileJsonSchema(tool.parameters));
  const reasons = check(args);
  if (reasons) throw new Error(reasons);
  // The arguments are part of the history, which a tool must not be able to change.
  return structuredClone(args);
}
