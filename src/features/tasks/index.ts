import { text } from "../../settings/schemas.ts";
import { option, settingGroup } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

const TASK_SETTINGS = settingGroup("Input", [], {
  task: option(text, {
    value: "FILE",
    help: "Run this task file; the prompt's words are its arguments",
    path: true,
    config: false,
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof TASK_SETTINGS> {}
}

export default {
  settings: TASK_SETTINGS,
  commands: { tasks: async (table) => (await import("./command.ts")).tasksCommand(table) },
  attach: async (conversation) => (await import("./conversation-plugin.ts")).conversationPlugin(conversation),
} satisfies Feature;
