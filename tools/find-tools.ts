import * as z from "zod";
import { defineTool, errorResult, type Tool } from "../src/core/tool.ts";
import { once } from "../src/util/async.ts";
import { shortHash } from "../src/util/tool-names.ts";

const FIND_TOOLS = "find_tools";
const CALL_TOOL = "call_tool";
const MAX_DIRECT_TOOLS = 40;
const MAX_DIRECT_BYTES = 24 * 1024;

/** Counts first: measuring builds every lazy schema. */
function isSmall(tools: readonly Tool[]): boolean {
  if (tools.length > MAX_DIRECT_TOOLS) return false;
  let bytes = 0;
  return tools.every(({ name, description, parameters }) => {
    bytes += Buffer.byteLength(JSON.stringify({ name, description, parameters }));
    return bytes < MAX_DIRECT_BYTES;
  });
}

function findTools(tools: readonly Tool[]): Tool {
  const index = once(async () => new (await import("./tool-index.ts")).ToolIndex(tools));
  return defineTool({
    name: FIND_TOOLS,
    description:
      "Search the many tools that are not listed here: those of the connected APIs and servers. " +
      "Gives the best matches with their schemas. Run one with call_tool.",
    readOnly: true,
    input: z.object({ query: z.string().describe("What you want to do, in a few words, or a tool's exact name") }),
    detail: ({ query }) => query,
    run: async ({ query }) => (await index()).answer(query),
  });
}

function callTool(): Tool {
  return defineTool({
    name: CALL_TOOL,
    description: "Run a tool that find_tools gave you.",
    input: z.object({
      name: z.string(),
      arguments: z.looseObject({}).optional().describe("As that tool's schema asks"),
    }),
    redirect: (call) => ({ name: call.name, arguments: call.arguments ?? {} }),
    run: () => errorResult("Only the agent loop can run call_tool."),
  });
}

const originals = new WeakMap<Tool, Tool>();

/** A view of the tool, since a copy would build its lazy schema. */
function amend(tool: Tool, changes: Partial<Tool>): Tool {
  const amended = new Proxy(tool, {
    get: (_, key): unknown => Reflect.get(Object.hasOwn(changes, key) ? changes : tool, key),
  });
  originals.set(amended, originalOf(tool));
  return amended;
}

/** The tool as it was given to `deferLargeSets`, before it was hidden or renamed. */
export function originalOf(tool: Tool): Tool {
  return originals.get(tool) ?? tool;
}

/** Outside tools choose their own names, and one named `bash` must not take the place of the real one. */
function renameClashes(outside: readonly Tool[], own: readonly Tool[]): Tool[] {
  const taken = new Set([FIND_TOOLS, CALL_TOOL, ...own.map(({ name }) => name)]);
  return outside.map((tool) =>
    taken.has(tool.name) ? amend(tool, { name: `${tool.name}_${shortHash(tool.name)}` }) : tool,
  );
}

/**
 * Puts a large set of deferrable tools behind `find_tools` and `call_tool`. The pair reads the same whatever is behind
 * it, so the set can change without spoiling the prompt cache.
 */
export function deferLargeSets(tools: readonly Tool[]): readonly Tool[] {
  const { deferrable = [], own = [] } = Object.groupBy(tools, (tool) =>
    tool.deferrable && !tool.hidden ? "deferrable" : "own",
  );
  const outside = renameClashes(deferrable, own);
  if (!isSmall(outside)) {
    return [...own, findTools(outside), callTool(), ...outside.map((tool) => amend(tool, { hidden: true }))];
  }
  return outside.every((tool, index) => tool === deferrable[index]) ? tools : [...own, ...outside];
}
