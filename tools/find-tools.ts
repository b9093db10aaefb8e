import * as z from "zod";
import { once } from "../src/core/async.ts";
import { defineTool, type Tool } from "../src/core/tool.ts";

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
    name: "find_tools",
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
    name: "call_tool",
    description: "Run a tool that find_tools gave you.",
    input: z.object({
      name: z.string(),
      arguments: z.looseObject({}).optional().describe("As that tool's schema asks"),
    }),
    redirect: (call) => ({ name: call.name, arguments: call.arguments ?? {} }),
    run: () => {
      throw new Error("call_tool cannot call itself. Give the name of a tool from find_tools.");
    },
  });
}

/** Inherits from the tool, since a copy would build its lazy schema. */
function hide(tool: Tool): Tool {
  return Object.create(tool, { hidden: { value: true } }) as Tool;
}

/**
 * Puts a large set of deferrable tools behind `find_tools` and `call_tool`. The pair reads the same whatever is behind
 * it, so the set can change without spoiling the prompt cache.
 */
export function deferLargeSets(tools: readonly Tool[]): readonly Tool[] {
  const { deferred = [], kept = [] } = Object.groupBy(tools, (tool) =>
    tool.deferrable && !tool.hidden ? "deferred" : "kept",
  );
  return isSmall(deferred) ? tools : [...kept, findTools(deferred), callTool(), ...deferred.map(hide)];
}
