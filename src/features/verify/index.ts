import { count, text } from "../../settings/schemas.ts";
import { EVERYWHERE, list, option, settingGroup, toggle } from "../../settings/setting.ts";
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
  noVerifyFirst: toggle({ help: "Do not run --verify before the model starts", scope: ["many"], task: "replace" }),
  ifFailing: toggle({ help: "Exit 0 with no model call if --verify passes already", scope: ["many"], task: "replace" }),
  expectChanges: toggle({
    help: "Exit 4 if the run changes no file",
    scope: ["many", "replay"],
    task: "replace",
    traits: ["needsChanges"],
  }),
  finalCheck: option(text, {
    value: "COMMAND",
    help: "A last check, which the model never sees and gets no second go at",
    expand: false,
    ifRepeated: "Join the commands with &&",
    scope: ["many", "replay"],
    task: "replace",
    traits: ["runsCommand", "judgesRun"],
  }),
  protect: list(text, {
    value: "GLOB",
    help: "Files that the run may not change, such as the tests",
    task: "add",
    traits: ["needsChanges"],
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof VERIFY_SETTINGS> {}
}

export default {
  settings: VERIFY_SETTINGS,
  commands: { demo: async (table) => (await import("./demo.ts")).demoCommand(table) },
  async open(job) {
    const { verify, finalCheck, ifFailing, expectChanges, protect } = job.settings;
    if (!verify && !finalCheck && !ifFailing && !expectChanges && protect.length === 0) return undefined;
    return (await import("./plugin.ts")).verifyPlugin(job);
  },
  preparesTries: true,
} satisfies Feature;
