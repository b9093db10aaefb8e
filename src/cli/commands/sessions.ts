import { command } from "../command.ts";

export const sessionsCommand = command({ description: "", example: "" });
