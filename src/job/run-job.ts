import type { Prompt } from "../core/messages.ts";
import type { Settings } from "../settings/index.ts";
import type { JobEnvironment } from "./feature.ts";
import { type PromptSource, runTry, type TryOutcome } from "./try.ts";
import type { CopyOrigin } from "./working-copy.ts";

export function hasTries({ tries, escalate }: Settings): boolean {
  return tries > 1 || escalate.length > 0;
}

/** A whole job as `phi run` has it: one try, or as many as the settings ask for. Every failure is a result. */
export async function runJob(
  settings: Settings,
  prompt: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  origin?: CopyOrigin,
): Promise<TryOutcome> {
  if (!hasTries(settings)) return runTry(settings, prompt, environment, { origin });
  return (await import("./tries/index.ts")).runTries(settings, prompt, environment, origin);
}
