import { command } from "../command.ts";

export const pluginCommand = command({ description: "", example: "" });
