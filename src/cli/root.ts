import { VERSION } from "../core/version.ts";
import type { Command } from "./command.ts";
import { appCommand } from "./commands/app.ts";

/** Each command is loaded when it is asked for. */
export const ROOT: Command = {
  ...appCommand,
  description: `The coding agent for scripts and CI, version ${VERSION}. With no command it opens the interactive app`,
  example: `phi demo\nphi run "fix the failing test" --verify "npm test"`,
  subCommands: {
    run: async () => (await import("./commands/run.ts")).runCommand,
    demo: async () => (await import("./commands/demo.ts")).demoCommand,
    replay: async () => (await import("./commands/replay.ts")).replayCommand,
    batch: async () => (await import("./commands/batch.ts")).batchCommand,
    worker: async () => (await import("./commands/worker.ts")).workerCommand,
    serve: async () => (await import("./commands/serve.ts")).serveCommand,
    sessions: async () => (await import("./commands/sessions.ts")).sessionsCommand,
    metrics: async () => (await import("./commands/metrics.ts")).metricsCommand,
    mcp: async () => (await import("./commands/mcp.ts")).mcpCommand,
    plugin: async () => (await import("./commands/plugin.ts")).pluginCommand,
    tools: async () => (await import("./commands/tools.ts")).toolsCommand,
    models: async () => (await import("./commands/models.ts")).modelsCommand,
    trust: async () => (await import("./commands/trust.ts")).trustCommand,
    doctor: async () => (await import("./commands/doctor.ts")).doctorCommand,
    completions: async () => (await import("./commands/completions.ts")).completionsCommand(ROOT),
  },
};
