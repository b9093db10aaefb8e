import type { Agent } from "../../agent/agent.ts";
import type { JobContext } from "../../job/feature.ts";
import type { McpServerEntry } from "../../mcp/config.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import type { Feature } from "../feature.ts";
import { configuredMcpServers, prepareMcpServer } from "./servers.ts";
import { MCP_SETTINGS } from "./settings.ts";

async function attach(
  agent: Agent,
  [name, entry]: [string, McpServerEntry],
  { environment, safety, signal }: JobContext,
): Promise<void> {
  try {
    await agent.attachMcp(prepareMcpServer(name, entry, { env: environment.env, safety }), signal);
  } catch (error) {
    signal.throwIfAborted();
    const message = safety.mask(messageOf(error));
    if (entry.required) throw error instanceof UsageError ? error : new PhiError("mcp", message);
    agent.notice({ level: "warning", message: `Going on without a server's tools: ${message}` });
  }
}

export default {
  settings: MCP_SETTINGS,
  commands: { mcp: async () => (await import("./command.ts")).mcpCommand },
  async open(job) {
    const configured = Object.entries(await configuredMcpServers(job.settings, job.signal));
    const servers = configured.filter(([, { disabled }]) => !disabled);
    return { ready: async (agent) => void (await Promise.all(servers.map((server) => attach(agent, server, job)))) };
  },
} satisfies Feature;
