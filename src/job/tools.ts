import { defaultTools } from "../../tools/index.ts";
import { UsageError } from "../core/errors.ts";
import type { Tool } from "../core/tool.ts";
import { didYouMean } from "../core/validation.ts";

/** The built-in tools that `--tools` names, or the default ones. */
export function builtInTools(names: readonly string[] | undefined): Tool[] {
  const tools = defaultTools();
  if (!names) return tools;
  const known = [...tools.map(({ name }) => name), "none"];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown)
    throw new UsageError(
      `There is no tool named ${unknown}.${didYouMean(unknown, known)} Choose from ${known.join(", ")}.`,
    );
  return tools.filter(({ name }) => names.includes(name));
}
