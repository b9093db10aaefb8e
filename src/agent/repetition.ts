import type { Hooks, RunContext } from "../core/hooks.ts";
import { textBlock, textOf } from "../core/messages.ts";
import { sortedJson } from "../util/types.ts";

const TOLD_AT = 3;
/** Test runners say how long they took, which makes no two outputs alike. */
const DURATION = /\d+(?:\.\d+)? ?m?s\b/g;

/** Tells a model that goes round in circles, which would otherwise go on to the turn limit. */
export function repetitionHooks(): Hooks {
  const counts = new WeakMap<RunContext, Map<number | bigint, number>>();
  return {
    subAgents: true,
    afterTool({ call, tool, input, result }, run) {
      const seen = counts.getOrInsertComputed(run, () => new Map());
      const key = Bun.hash(call.name + sortedJson(call.arguments) + textOf(result).replace(DURATION, ""));
      const count = (seen.get(key) ?? 0) + 1;
      // After an edit, running the tests again is no repetition. Two commands in turn still are.
      if (count === 1 && tool.access?.(input).kind === "write" && !result.isError) seen.clear();
      seen.set(key, count);
      if (count < TOLD_AT) return;
      const note =
        `[You have made this same call ${count} times, with the same result. ` +
        "Unless you are waiting for something, do something else, or answer if the task is done.]";
      return { ...result, content: [...result.content, textBlock(note)] };
    },
  };
}
