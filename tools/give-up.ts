import * as z from "zod";
import { defineTool, type Tool } from "../src/core/tool.ts";

/** Lets an unattended model fail on purpose, where it could otherwise only stop and so exit 0. */
export const giveUp: Tool<{ reason: string }> = defineTool({
  name: "give_up",
  description: "End the run as failed. Call this instead of answering if you cannot do the task.",
  input: z.object({ reason: z.string().describe("What stands in the way") }),
  detail: ({ reason }) => reason,
  run({ reason }, { run }) {
    run.stop({ stopReason: "gaveUp", error: { kind: "gave_up", message: `The model gave up: ${reason}` } });
    return "The run ends as failed.";
  },
});
