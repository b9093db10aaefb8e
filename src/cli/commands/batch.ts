import { command } from "../command.ts";

export const batchCommand = command({ description: "", example: "" });
