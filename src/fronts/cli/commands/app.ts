import { isatty } from "node:tty";
import { command } from "../../../command/command.ts";
import { SETTINGS } from "../../../features/index.ts";
import { isLive } from "../../../render/colors.ts";
import { inScope } from "../../../settings/setting.ts";
import { UsageError } from "../../../util/errors.ts";

export const appCommand = command({
  meta: { description: "Open the interactive app" },
  example: "phi",
  args: { prompt: { type: "positional", description: "The app's first prompt, in quotes", required: false } },
  flags: inScope(SETTINGS, "app"),
  async run({ args: { prompt }, data: { cli, flags } }) {
    if (!isatty(0) || !isLive(cli.stdout, cli.env)) {
      throw new UsageError('The app needs a terminal. In a script or a pipe, use: phi run "PROMPT"');
    }
    const { runApp } = await import("../../tui/app.ts");
    const sessionId = await runApp({
      prompt,
      environment: { ...cli.environment(), signal: cli.signal },
      loadSettings: (environment) => cli.enterSettings(flags, environment),
    });
    if (sessionId) cli.log.info(`To go on with this session: phi --session ${sessionId}`);
  },
});
