import { text } from "./schemas.ts";
import { list, option, settingGroup, toggle } from "./setting.ts";

export const COPY_SETTINGS = settingGroup("Safety", ["many", "replay"], {
  worktree: toggle({ help: "Work in a private copy of the checkout, and leave a patch", traits: ["needsChanges"] }),
  hide: list(text, {
    value: "GLOB",
    help: "Keep files from the model, in git's history too, and give them to --final-check",
    group: "Done means",
    scope: ["many"],
    task: "add",
    traits: ["needsChanges"],
  }),
  setup: option(text, {
    value: "COMMAND",
    help: "Run this first, in the sandbox but with the network",
    task: "replace",
    traits: ["runsCommand"],
    expand: false,
    ifRepeated: "Join the commands with &&",
  }),
  patch: option(text, {
    value: "FILE",
    help: "Write all changes to a file for git apply",
    scope: ["replay"],
    traits: ["outputFile", "needsChanges"],
    path: true,
    config: false,
  }),
});
