import { command } from "../command.ts";

export const completionsCommand = command({ description: "", example: "" });
