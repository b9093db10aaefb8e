import * as z from "zod";
import { type Message, textBlock } from "../src/core/messages.ts";
import { defineTool, type Tool } from "../src/core/tool.ts";
import { isObject } from "../src/util/types.ts";

const NAME = "update_plan";

/** The objective is kept in the history, so that it is saved, restored and reset along with it. */
function lastObjective(history: readonly Message[]): string {
  const last = history.findLast((one) => one.role === "toolResult" && one.toolName === NAME && !one.isError);
  const details = last?.role === "toolResult" ? last.details : undefined;
  return isObject(details) && typeof details.objective === "string" ? details.objective : "";
}

/** Lets the model show a checklist, as `plan_updated` events. */
export function updatePlan(): Tool {
  const step = z.object({ step: z.string().trim().min(1), status: z.enum(["pending", "in_progress", "completed"]) });
  return defineTool({
    name: NAME,
    description:
      "Show the user your plan for a task of several steps, and its progress. Send the whole plan each time.",
    readOnly: true,
    input: z.object({
      objective: z.string().trim().max(200).optional().describe("Kept if left out"),
      explanation: z.string().optional().describe("Why the plan changed"),
      plan: z
        .array(step)
        .min(1)
        .max(50)
        .refine(
          (steps) => steps.filter(({ status }) => status === "in_progress").length <= 1,
          "at most one step may be in_progress",
        ),
    }),
    detail: ({ objective = "" }) => objective,
    async run({ objective: given, explanation, plan }, { run }) {
      const objective = given || lastObjective(run.history);
      await run.emit({ type: "plan_updated", objective, explanation, plan });
      const done = plan.filter(({ status }) => status === "completed").length;
      return { content: [textBlock(`Plan updated: ${done}/${plan.length} done.`)], details: { objective } };
    },
  });
}
