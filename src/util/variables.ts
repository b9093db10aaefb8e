import { UsageError } from "./errors.ts";
import type { Env } from "./types.ts";

/**
 * Replaces `${NAME}` and `${NAME:-default}` from the environment; `$${NAME}` stays as `${NAME}`. `source` names the
 * text in the error for a variable that is not set.
 */
export function expandVariables(text: string, env: Env, source: string): string {
  return text.replace(
    /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g,
    (whole: string, escape: string, name: string, fallback: string | undefined) => {
      if (escape) return whole.slice(1);
      const value = fallback === undefined ? env[name] : env[name] || fallback;
      if (value === undefined) throw new UsageError(`${source} uses \${${name}}, which is not set.`);
      return value;
    },
  );
}
