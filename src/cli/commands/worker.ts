import { command } from "../command.ts";

export const workerCommand = command({ description: "", example: "" });
