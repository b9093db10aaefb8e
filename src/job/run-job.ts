import type { Prompt } from "../core/messages.ts";
import type { Settings } from "../settings/index.ts";
import type { JobEnvironment } from "./feature.ts";
import { type PromptSource, runTry, type TryOutcome } from "./try.ts";
import type { CopyOrigin } from "./working-copy.ts";

/** A whole job as `phi run` has it: one try, or as many as the settings ask for. Every failure is a result. */
export async function runJob(
  settings: Settings,
  prompt: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  origin?: CopyOrigin,
): Promise<TryOutcome> {
  if (settings.tries === 1 && settings.escalate.length === 0) return runTry(settings, prompt, environment, { origin });
  return (await import("./tries/index.ts")).runTries(settings, prompt, environment, origin);
}
