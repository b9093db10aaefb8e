import { command } from "../command.ts";

export const demoCommand = command({ description: "", example: "" });
