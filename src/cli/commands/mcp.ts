import { command } from "../command.ts";

export const mcpCommand = command({ description: "", example: "" });
