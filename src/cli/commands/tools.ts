import { command } from "../command.ts";

export const toolsCommand = command({ description: "", example: "" });
