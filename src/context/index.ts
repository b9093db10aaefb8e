import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Tool } from "../core/tool.ts";
import { braking } from "./braking.ts";
import { type CompactionOptions, Compactor } from "./compaction.ts";
import { viewOf } from "./view.ts";

export interface ContextOptions {
  /** False never compacts, though blocks that the history already holds still apply. */
  compaction?: CompactionOptions | false;
  /** Gives the model `revert_to_state`, and marks the steps that it can go back to. */
  revert?: boolean;
}

export interface ContextManager {
  /** They make the view from the history, so they come before all others. */
  hooks: Hooks[];
  tools: Tool[];
  compact(run: RunContext): Promise<void>;
}

export function manageContext({ compaction = {}, revert = false }: ContextOptions): ContextManager {
  const compactor = new Compactor(compaction || {});
  const brakes = revert ? braking() : undefined;
  const recovered = new WeakMap<RunContext, string>();

  const viewHooks: Hooks = {
    subAgents: true,
    async buildView(_history, run) {
      if (compaction && compactor.isDue(run, viewOf(run.history))) await compactor.compactDue(run);
      return viewOf(run.history).shown(revert && !run.parentLoopId);
    },
    onModelError({ error, request }, run) {
      const attempt = `${run.turnIndex} ${request.model.id}`;
      if (!compaction || error.kind !== "overflow" || recovered.get(run) === attempt) return false;
      recovered.set(run, attempt);
      return compactor.recover(run);
    },
  };

  return {
    hooks: brakes ? [viewHooks, brakes.hooks] : [viewHooks],
    tools: brakes ? [brakes.tool] : [],
    compact: (run) => compactor.compactNow(run),
  };
}
