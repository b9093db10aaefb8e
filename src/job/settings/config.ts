import { text } from "./schemas.ts";
import { option, toggle } from "./setting.ts";

export const CONFIG_SETTINGS = {
  config: option(text, {
    value: "FILE",
    help: "Read this config file too, above the others",
    path: true,
    config: false,
  }),
  isolated: toggle({ help: "Load no config, instructions, skills or extensions from home or project", config: false }),
  trust: toggle({ help: "Load the project's config, MCP servers and extensions", config: false }),
};
