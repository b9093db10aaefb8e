import * as z from "zod";
import type { Hooks, RunContext } from "../core/hooks.ts";
import { extensionMessage } from "../core/messages.ts";
import { defineTool, type Tool } from "../core/tool.ts";
import { REVERT_KIND, type Revert, type RevertCategory, TAG_KINDS } from "./records.ts";
import { type View, viewOf } from "./view.ts";

interface Wish {
  category: RevertCategory;
  step: number;
  summary?: string;
}

/** Where the view would end. Throws the reason if it may not. */
function landing({ messages, compactedEnd, nextNodeId }: View, step: number): number {
  let index = messages.findIndex(({ nodeId }) => nodeId === step);
  if (step >= nextNodeId) throw new Error(`There is no step n${step}.`);
  if (index < 0) throw new Error(`Step n${step} is no longer in view: it was reverted or compacted.`);
  while (messages[index + 1]?.role === "toolResult") index++;
  const later = messages.slice(index + 1);
  if (index + 1 < compactedEnd) throw new Error(`Step n${step} lies before the compacted part. Choose a later one.`);
  if (later.some(({ role }) => role === "user")) {
    throw new Error(`That would drop a message from the user. Choose a step after it.`);
  }
  if (later.length === 0 || messages[index]?.role === "assistant") {
    throw new Error(`Step n${step} is part of this turn.`);
  }
  return index;
}

/** Lets the model drop its latest steps from the view, leaving a note of what they came to. */
export function braking(): { tool: Tool; hooks: Hooks } {
  const wishes = new WeakMap<RunContext, Wish>();

  const tool = defineTool({
    name: "revert_to_state",
    description:
      "Go back to an earlier step, marked [nN], and drop all later steps from your context. Only your summary is kept. " +
      "Files and other side effects are NOT undone.",
    input: z.object({
      category: z
        .enum(["failure", "tangent", "completion", "step-summary"])
        .describe("A dead end, a finished detour, a finished sub-task, or a long task so far"),
      step: z.union([z.string().regex(/^n?\d+$/), z.int().min(0)]).describe("Such as n12"),
      summary: z.string().max(8000).optional().describe("All that you will still need to know, changed files included"),
    }),
    readOnly: true,
    detail: ({ step, category }) => `${step} (${category})`,
    run({ category, step: given, summary }, { run }) {
      if (wishes.has(run)) throw new Error("This turn already has a revert.");
      const step = Number(String(given).replace("n", ""));
      landing(viewOf(run.history), step);
      wishes.set(run, { category, step, summary });
      return `Going back to n${step} after this turn.`;
    },
  });

  async function afterEach(run: RunContext): Promise<void> {
    const wish = wishes.get(run);
    if (!wish) return;
    wishes.delete(run);
    const { category, step, summary } = wish;
    const view = viewOf(run.history);
    const [target = step, ...abandonedNodeIds] = view.messages
      .slice(landing(view, step))
      .flatMap(({ nodeId }) => nodeId ?? []);
    const revert: Revert = {
      target,
      tag: { kind: TAG_KINDS[category], text: summary ?? "", createdAtTurn: view.replies, abandonedNodeIds },
    };
    await run.append(extensionMessage(REVERT_KIND, revert));
    await run.emit({ type: "revert_applied", category, target, summary, abandonedNodeIds });
  }

  return {
    tool,
    hooks: {
      afterEach,
      onNewMessage(message, run) {
        const { nextNodeId, activeNodeId } = viewOf(run.history);
        return message.role === "extension" ? message : { ...message, nodeId: nextNodeId, parentId: activeNodeId };
      },
    },
  };
}
