import { command } from "../command.ts";

export const metricsCommand = command({ description: "", example: "" });
