import type { PendingCall } from "../core/hooks.ts";
import type { ToolCall } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";
import { messageOf } from "../util/errors.ts";
import { listPaths } from "../util/paths.ts";
import type { JsonObject } from "../util/types.ts";
import { didYouMean, type SchemaCheck } from "../util/validation.ts";
import { bareName, repaired, unknownArguments, unwrapped, withExactIntegers } from "./repair.ts";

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

/** Models also write `Read`, `functions.read` and `read_file`. */
function findTool({ byName }: ToolIndex, name: string): Tool | undefined {
  const exact = byName.get(name);
  if (exact) return exact;
  const meant = bareName(name.replace(/^(?:functions|tools|default_api)[.:]/, ""));
  const tools = [...byName.values()];
  // Beside `github__read_file`, `read_file` may mean either.
  const takesAlias = !tools.some((tool) => bareName(tool.name).endsWith(meant));
  const namesOf = (tool: Tool): readonly string[] => (takesAlias ? (tool.aliases ?? []) : [tool.name]);
  const alike = tools.filter((tool) => namesOf(tool).some((each) => bareName(each) === meant));
  return alike.length === 1 ? alike[0] : undefined;
}

/** Finds the tool that a call really means, and checks the arguments. Gates and events see the call as repaired. */
export async function resolveCall(tools: readonly Tool[], asked: ToolCall, redirected?: true): Promise<ResolvedCall> {
  const index = indexTools(tools);
  const tool = findTool(index, asked.name);
  if (asked.invalid) return { call: asked, tool, problem: `Not run: ${asked.invalid}` };
  if (!tool || (redirected && tool.redirect)) {
    const names = index.offered.map(({ name }) => name);
    const advice = didYouMean(asked.name, [...index.byName.keys()]) || ` The tools are ${listPaths(names, 20)}.`;
    return { call: asked, problem: `There is no tool named ${asked.name}.${names.length > 0 ? advice : ""}` };
  }
  const named = tool.name === asked.name ? asked : { ...asked, name: tool.name };
  try {
    const { call, input } = await checked(tool, named).catch(() => repairCall(tool, named));
    return tool.redirect ? await resolveCall(tools, { ...call, ...tool.redirect(input) }, true) : { call, tool, input };
  } catch (error) {
    if (tool.lenient) return { call: named, tool, input: structuredClone(named.arguments) };
    return { call: named, tool, problem: `Invalid arguments for ${tool.name}: ${messageOf(error)}` };
  }
}

async function checked(tool: Tool, call: ToolCall): Promise<Omit<PendingCall, "tool">> {
  const unknown = unknownArguments(call.arguments, tool.parameters);
  if (unknown) throw new Error(unknown);
  return { call, input: await parseToolInput(tool, call.arguments) };
}

/** For a call that failed its check. Throws what is still wrong after the repair. */
async function repairCall(tool: Tool, call: ToolCall): Promise<Omit<PendingCall, "tool">> {
  const { parameters } = tool;
  const inner = unwrapped(call.arguments, parameters);
  const args = tool.repair?.(inner) ?? inner;
  const attempt = (nullDepth: number): Promise<Omit<PendingCall, "tool">> =>
    checked(tool, { ...call, arguments: repaired(args, parameters, nullDepth) });
  // A null inside a body may mean "clear this", and a null filter that is left out may mean "delete them all".
  const result = await attempt(tool.readOnly ? Infinity : 1);
  const access = tool.access?.(result.input);
  return access?.kind === "external" && access.destructive ? attempt(0) : result;
}

/** Throws the reasons why the arguments do not fit. */
export async function parseToolInput(tool: Tool, args: JsonObject): Promise<unknown> {
  if (tool.parse) return tool.parse(args);
  const { compileToolSchema } = await import("./tool-schema.ts");
  const check = await checks.getOrInsertComputed(tool, () => compileToolSchema(tool.parameters));
  // A copy, too: the arguments are part of the history, which a tool must not be able to change.
  const input = withExactIntegers(args, tool.parameters);
  const reasons = check(input);
  if (reasons) throw new Error(reasons);
  return input;
}
