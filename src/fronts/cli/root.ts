import type { Command } from "../../command/command.ts";
import { FEATURES, SETTINGS } from "../../features/index.ts";
import { VERSION } from "../../util/version.ts";
import { appCommand } from "./commands/app.ts";

const FEATURE_COMMANDS = FEATURES.flatMap(({ commands = {} }) => Object.entries(commands));

/** Each command is loaded when it is asked for. */
export const ROOT: Command = {
  ...appCommand,
  meta: {
    description: `The coding agent for scripts and CI, version ${VERSION}. With no command it opens the interactive app`,
  },
  example: `phi demo\nphi run "fix the failing test" --verify "npm test"`,
  subCommands: {
    run: async () => (await import("./commands/run.ts")).runCommand,
    replay: async () => (await import("./commands/replay.ts")).replayCommand,
    batch: async () => (await import("./commands/batch.ts")).batchCommand,
    worker: async () => (await import("./commands/worker.ts")).workerCommand,
    serve: async () => (await import("./commands/serve.ts")).serveCommand,
    acp: async () => (await import("./commands/acp.ts")).acpCommand,
    sessions: async () => (await import("./commands/sessions.ts")).sessionsCommand,
    ...Object.fromEntries(FEATURE_COMMANDS.map(([name, load]) => [name, () => load(SETTINGS)])),
    tools: async () => (await import("./commands/tools.ts")).toolsCommand,
    models: async () => (await import("./commands/models.ts")).modelsCommand,
    trust: async () => (await import("./commands/trust.ts")).trustCommand,
    doctor: async () => (await import("./commands/doctor.ts")).doctorCommand,
    completions: async () => (await import("./commands/completions.ts")).completionsCommand(ROOT),
  },
};
