import { mcpServersSchema } from "../../mcp/config.ts";
import { text } from "./schemas.ts";
import { list, section } from "./setting.ts";

export const MCP_SETTINGS = {
  mcp: list(text, { value: "FILE", help: "Attach the MCP servers in this JSON file", path: true }),
  mcpServers: section(mcpServersSchema, { help: "MCP servers to attach, by name", expand: false }),
};
