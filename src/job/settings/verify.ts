import { count, text } from "./schemas.ts";
import { list, option } from "./setting.ts";

export const VERIFY_SETTINGS = {
  verify: option(text, {
    value: "COMMAND",
    help: "The job is done only when this command passes",
    expand: false,
    ifRepeated: "Join the commands with &&",
  }),
  verifyAttempts: option(count, { value: "N", help: "How often to verify before giving exit 4", default: 3 }),
  protect: list(text, { value: "GLOB", help: "Files that the run may not change, such as the tests" }),
};
