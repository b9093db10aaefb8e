import type * as z from "zod";
import { parseInput, type Tool, type ToolDefinition } from "../src/core/tool.ts";
import { once } from "../src/util/async.ts";
import PARAMETERS from "./parameters.json";

interface BuiltInDefinition<Schema extends z.core.$ZodType> extends Omit<ToolDefinition<Schema>, "input"> {
  input: () => Schema;
}

/** By tool. `bun run reference` writes their JSON Schemas to parameters.json. */
export const BUILT_IN_INPUTS = new Map<string, () => z.core.$ZodType>();

/** As `defineTool`, for the tools that every job has. Making their schemas at each start would take a tenth of it. */
export function builtInTool<Schema extends z.core.$ZodType>(
  definition: BuiltInDefinition<Schema>,
): Tool<z.output<Schema>> {
  const { input, ...tool } = definition;
  const schema = once(input);
  BUILT_IN_INPUTS.set(tool.name, schema);
  const parameters = PARAMETERS[tool.name as keyof typeof PARAMETERS];
  return { ...tool, parameters, parse: (args) => parseInput(schema(), args) };
}
