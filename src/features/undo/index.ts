import type { Feature } from "../feature.ts";

export default {
  commands: { undo: async () => (await import("./command.ts")).undoCommand },
  attach: async (conversation) => ({ commands: (await import("./slash-commands.ts")).slashCommands(conversation) }),
} satisfies Feature;
