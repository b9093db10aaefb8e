import * as z from "zod";
import type { Tool } from "../src/core/tool.ts";
import { builtInTool } from "./built-in.ts";

/** Lets an unattended model fail on purpose, where it could otherwise only stop and so exit 0. */
export const giveUp: Tool<{ reason: string }> = builtInTool({
  name: "give_up",
  description:
    "Report that the task is impossible, which fails the job. Never call this when the task is done: to finish, reply with no tool call.",
  input: () => z.object({ reason: z.string().describe("What stands in the way") }),
  detail: ({ reason }) => reason,
  run({ reason }, { run }) {
    run.stop({ stopReason: "gaveUp", error: { kind: "gave_up", message: `The model gave up: ${reason}` } });
    return "The run ends as failed.";
  },
});
