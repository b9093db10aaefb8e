import { text } from "./schemas.ts";
import { option, settingGroup, toggle } from "./setting.ts";

export const COPY_SETTINGS = settingGroup("Safety", ["many", "replay"], {
  worktree: toggle({ help: "Work in a throwaway git worktree, and leave a patch" }),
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
    traits: ["outputFile"],
    path: true,
    config: false,
  }),
});
