import { command } from "../command.ts";

export const replayCommand = command({ description: "", example: "" });
