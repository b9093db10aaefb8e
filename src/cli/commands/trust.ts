import { command } from "../command.ts";

export const trustCommand = command({ description: "", example: "" });
