export const MCP_SETTINGS = {};
