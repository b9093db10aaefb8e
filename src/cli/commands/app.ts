import { command } from "../command.ts";

export const appCommand = command({ description: "", example: "" });
