import { text } from "./schemas.ts";
import { option, toggle } from "./setting.ts";

export const WORKTREE_SETTINGS = {
  worktree: toggle({ help: "Work in a throwaway git worktree, and leave a patch" }),
  setup: option(text, {
    value: "COMMAND",
    help: "Run this first, in the sandbox but with the network",
    expand: false,
    ifRepeated: "Join the commands with &&",
  }),
  patch: option(text, { value: "FILE", help: "Write all changes to a file for git apply", path: true, config: false }),
};
