import { command } from "../command.ts";

export const doctorCommand = command({ description: "", example: "" });
