import { command, JSON_FLAG } from "../../../command/command.ts";
import { estimateText } from "../../../context/estimate.ts";
import type { Tool } from "../../../core/tool.ts";
import { MCP_SETTINGS } from "../../../features/mcp/settings.ts";
import { OPENAPI_SETTINGS } from "../../../features/openapi/settings.ts";
import { openJob } from "../../../job/job.ts";
import { formatTable } from "../../../render/table.ts";
import { CONFIG_SETTINGS, INPUT_SETTINGS } from "../../../settings/core.ts";
import { toggle } from "../../../settings/setting.ts";
import { TOOL_SETTINGS } from "../../../settings/tools.ts";
import { formatTokens, oneLine, plural } from "../../../util/text.ts";
import type { JsonSchema } from "../../../util/types.ts";

/** No model is called, so none need be set up. */
const NO_MODEL = { api: "openai-completions", provider: "local", id: "none" } as const;

interface Listing {
  name: string;
  description: string;
  parameters: JsonSchema;
  readOnly: boolean;
  /** Behind `find_tools`, where it costs nothing until it is found. */
  deferred: boolean;
  tokens: number;
}

function listingOf({ name, description, parameters, readOnly = false, hidden = false }: Tool): Listing {
  const tokens = estimateText(JSON.stringify({ name, description, parameters }));
  return { name, description, parameters, readOnly, deferred: hidden, tokens };
}

function tableOf(listings: readonly Listing[]): string {
  return formatTable(
    ["TOOL", "TOKENS", "READ-ONLY", "DESCRIPTION"],
    listings.map(({ name, tokens, readOnly, description }) => [
      name,
      tokens,
      readOnly ? "yes" : "no",
      oneLine(description.split("\n")[0] ?? "", 60),
    ]),
  );
}

function totalOf(listings: readonly Listing[]): { count: number; tokens: number } {
  return { count: listings.length, tokens: listings.reduce((sum, { tokens }) => sum + tokens, 0) };
}

export const toolsCommand = command({
  meta: { description: "Show the tools that the model would get, and what they cost in tokens" },
  example: `phi tools\nphi tools --openapi api.yaml "cancel an order"`,
  args: {
    query: { type: "positional", description: "Search the tools as find_tools would", required: false, variadic: true },
  },
  flags: {
    ...JSON_FLAG,
    all: toggle({ help: "List the tools behind find_tools too" }),
    cwd: INPUT_SETTINGS.cwd,
    ...TOOL_SETTINGS,
    ...MCP_SETTINGS,
    ...OPENAPI_SETTINGS,
    ...CONFIG_SETTINGS,
  },
  async run({
    args: { _: args },
    data: {
      cli,
      flags: { json, all, ...flags },
    },
  }) {
    const settings = await cli.enterSettings({ ...flags, noSession: true });
    await using job = await openJob(settings, cli.environment({ scriptedModel: NO_MODEL }));
    // A later tool replaces an earlier namesake.
    const tools = [...new Map(job.agent.tools.map((tool) => [tool.name, tool])).values()];
    const listings = tools.map(listingOf);
    const offered = totalOf(listings.filter(({ deferred }) => !deferred));
    const deferred = totalOf(listings.filter(({ deferred }) => deferred));

    let shown = listings.filter(({ deferred }) => all || !deferred);
    if (args.length > 0) {
      const { ToolIndex } = await import("../../../../tools/tool-index.ts");
      shown = new ToolIndex(tools.filter(({ deferrable }) => deferrable)).search(args.join(" ")).map(listingOf);
    }
    if (json) return cli.printJson({ offered, deferred, tools: shown });

    const lines = [
      tableOf(shown),
      "",
      `Each request has ${plural(offered.count, "tool")}, about ${formatTokens(offered.tokens)} tokens.`,
    ];
    if (deferred.count > 0) {
      lines.push(
        `Behind find_tools: ${plural(deferred.count, "tool")}, about ${formatTokens(deferred.tokens)} tokens. List them with --all.`,
      );
    }
    return cli.print(lines.join("\n"));
  },
});
