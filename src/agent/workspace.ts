import { resolve } from "node:path";
import { createSafety, type Safety } from "../safety/index.ts";
import type { WorkspaceOptions } from "./options.ts";

/** The guarded workspace and its hooks, with the same defaults as the command line. */
export function safetyFor(
  { cwd = process.cwd(), env = process.env, safety, context }: WorkspaceOptions,
  secrets: (string | undefined)[],
): Safety {
  const made =
    safety && "hooks" in safety
      ? safety
      : createSafety({ ...safety, cwd: resolve(cwd), env, workspace: context?.workspace });
  for (const secret of secrets) if (secret) made.addSecret(secret);
  return made;
}
