import type { Feature } from "../feature.ts";
import { configuredMcpServers } from "./servers.ts";
import { MCP_SETTINGS } from "./settings.ts";

export default {
  settings: MCP_SETTINGS,
  commands: { mcp: async () => (await import("./command.ts")).mcpCommand },
  attach: async (conversation) => (await import("./prompts.ts")).conversationPlugin(conversation),
  async open(job) {
    const configured = Object.entries(await configuredMcpServers(job.settings, job.signal));
    const servers = configured.filter(([, { disabled }]) => !disabled);
    // A person can attach one later on.
    if (servers.length > 0 || job.environment.person) return (await import("./job-plugin.ts")).jobPlugin(job, servers);
  },
} satisfies Feature;
