import { UsageError } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import { expandVariables } from "../util/variables.ts";

/** Reads `NAME: VALUE` lines, with `${NAME}` taken from the environment. A later line replaces an earlier namesake. */
export function parseHeaders(lines: readonly string[], env: Env): Record<string, string> {
  const entries = lines.map((line): [string, string] => {
    const colon = line.indexOf(":");
    const name = line.slice(0, colon).trim().toLowerCase();
    const value = expandVariables(line.slice(colon + 1), env, `The header ${name}`).trim();
    if (/[\r\n\0]/.test(value)) throw new UsageError(`The value of the header ${name} has a line break in it.`);
    return [name, value];
  });
  return Object.fromEntries(entries);
}
