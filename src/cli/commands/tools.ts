import { estimateText } from "../../context/estimate.ts";
import type { Tool } from "../../core/tool.ts";
import { formatTokens, oneLine, plural } from "../../core/text.ts";
import type { JsonSchema } from "../../core/types.ts";
import { openJob } from "../../job/job.ts";
import { CONFIG_SETTINGS } from "../../job/settings/config.ts";
import { INPUT_SETTINGS } from "../../job/settings/input.ts";
import { MCP_SETTINGS } from "../../job/settings/mcp.ts";
import { OPENAPI_SETTINGS } from "../../job/settings/openapi.ts";
import { toggle } from "../../job/settings/setting.ts";
import { TOOL_SETTINGS } from "../../job/settings/tools.ts";
import { formatTable } from "../../render/table.ts";
import { command, JSON_FLAG } from "../command.ts";
import { enterSettings } from "../settings.ts";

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
  description: "Show the tools that the model would get, and what they cost in tokens",
  example: `phi tools\nphi tools --openapi api.yaml "cancel an order"`,
  arguments: [{ name: "QUERY", help: "Search the tools as find_tools would", optional: true, variadic: true }],
  flags: {
    ...JSON_FLAG,
    all: toggle({ help: "List the tools behind find_tools too" }),
    cwd: INPUT_SETTINGS.cwd,
    ...TOOL_SETTINGS,
    ...MCP_SETTINGS,
    ...OPENAPI_SETTINGS,
    ...CONFIG_SETTINGS,
  },
  async run({ cli, flags: { json, all, ...flags }, args }) {
    const settings = await enterSettings(cli, { ...flags, noSession: true });
    await using job = await openJob(settings, cli.host({ model: NO_MODEL }));
    // A later tool replaces an earlier namesake.
    const tools = [...new Map(job.agent.tools.map((tool) => [tool.name, tool])).values()];
    const listings = tools.map(listingOf);
    const offered = totalOf(listings.filter(({ deferred }) => !deferred));
    const deferred = totalOf(listings.filter(({ deferred }) => deferred));

    let shown = listings.filter(({ deferred }) => all || !deferred);
    if (args.length > 0) {
      const { ToolIndex } = await import("../../../tools/tool-index.ts");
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
