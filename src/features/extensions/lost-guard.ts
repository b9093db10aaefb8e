import type { Hooks, RunContext } from "../../core/hooks.ts";
import { errorResult } from "../../core/tool.ts";
import { failure } from "../../job/result.ts";
import { PhiError } from "../../util/errors.ts";
import type { ExtensionManager } from "./manager.ts";

export function lostGuardError({ lostGuard }: ExtensionManager): PhiError | undefined {
  if (!lostGuard) return undefined;
  const { name, problem } = lostGuard;
  return new PhiError("extension", `The extension "${name}" guards this job, and was stopped: ${problem}.`);
}

/** Ends a run whose guard has stopped, before the model is sent anything that the guard did not see. */
export function lostGuardHooks(extensions: ExtensionManager): Hooks {
  function stopIfLost(run: RunContext): PhiError | undefined {
    const error = lostGuardError(extensions);
    if (error) run.stop(failure(error));
    return error;
  }
  return {
    subAgents: true,
    onStart: (run) => void stopIfLost(run),
    afterEach: (run) => void stopIfLost(run),
    afterTool(_call, run) {
      const error = stopIfLost(run);
      return error && errorResult(`The call ran, but its result is withheld. ${error.message}`);
    },
  };
}
