import { count, text } from "../../settings/schemas.ts";
import { EVERYWHERE, list, option, settingGroup } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

const VERIFY_SETTINGS = settingGroup("Done means", EVERYWHERE, {
  verify: option(text, {
    value: "COMMAND",
    help: "The job is done only when this command passes",
    expand: false,
    ifRepeated: "Join the commands with &&",
    task: "replace",
    traits: ["runsCommand", "judgesRun"],
  }),
  verifyAttempts: option(count, {
    value: "N",
    help: "How often to verify before giving exit 4",
    default: 3,
    task: "replace",
  }),
  protect: list(text, { value: "GLOB", help: "Files that the run may not change, such as the tests", task: "add" }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof VERIFY_SETTINGS> {}
}

export default {
  settings: VERIFY_SETTINGS,
  commands: { demo: async (table) => (await import("./demo.ts")).demoCommand(table) },
  async open(job) {
    if (!job.settings.verify && job.settings.protect.length === 0) return undefined;
    return (await import("./verification.ts")).verifyPlugin(job);
  },
} satisfies Feature;
