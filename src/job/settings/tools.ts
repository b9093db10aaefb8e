import { names } from "./schemas.ts";
import { option } from "./setting.ts";

export const TOOL_SETTINGS = {
  tools: option(names, {
    value: "A,B",
    help: "The built-in tools to offer, or none",
    shownDefault: "bash,read,write,edit,ls,grep",
  }),
};
