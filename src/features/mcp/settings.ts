import { mcpServersSchema } from "../../mcp/config.ts";
import { text } from "../../settings/schemas.ts";
import { EVERYWHERE, list, section, settingGroup } from "../../settings/setting.ts";

export const MCP_SETTINGS = settingGroup("Tools", EVERYWHERE, {
  mcp: list(text, { value: "FILE", help: "Attach the MCP servers in this JSON file", path: true }),
  mcpServers: section(mcpServersSchema, { help: "MCP servers to attach, by name", expand: false }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof MCP_SETTINGS> {}
}
