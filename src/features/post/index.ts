import type { Feature } from "../feature.ts";

export default {
  commands: { post: async () => (await import("./command.ts")).postCommand },
} satisfies Feature;
