import type { Hooks, ModelFailure, RunContext } from "../src/core/hooks.ts";
import { type ModelConfig, modelName } from "../src/core/provider.ts";

/** Moves a run to the next of `models` whenever its model fails for good; after an overflow, to a larger window. */
export function fallback(models: readonly ModelConfig[]): Hooks {
  return {
    subAgents: true,
    secrets: models.map(({ apiKey }) => apiKey),
    onModelError({ error }: ModelFailure, run: RunContext): boolean | void {
      const failed = run.model;
      const untried = models.slice(models.indexOf(failed) + 1);
      const next =
        error.kind === "overflow"
          ? untried.find(({ contextWindow = 0 }) => contextWindow > (failed.contextWindow ?? Infinity))
          : untried[0];
      if (!next) return;
      run.notice("warning", `Switching from ${modelName(failed)} to ${modelName(next)}. ${error.message}`);
      run.model = next;
      return true;
    },
  };
}
