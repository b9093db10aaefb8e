import type { Feature } from "../feature.ts";

export default {
  commands: { review: async (table) => (await import("./command.ts")).reviewCommand(table) },
} satisfies Feature;
