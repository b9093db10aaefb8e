import { command } from "../command.ts";

export const modelsCommand = command({ description: "", example: "" });
