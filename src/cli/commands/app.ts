import { isatty } from "node:tty";
import { UsageError } from "../../core/errors.ts";
import { SETTINGS } from "../../job/settings/index.ts";
import { isLive } from "../../render/colors.ts";
import { command } from "../command.ts";
import { enterSettings } from "../settings.ts";

const FLAG_KEYS = [
  ...["cwd", "system", "appendSystem", "model", "baseUrl", "headers", "contextWindow", "thinking", "fallback"],
  ...["verify", "protect", "maxTurns", "maxCost", "timeout", "tools", "skills", "mcp", "openapi"],
  ...["mode", "network", "allowPorts", "allow", "deny", "addDirs", "passEnv"],
  ...["session", "continue", "fork", "noSession", "config", "isolated", "trust"],
];

const FLAGS = Object.fromEntries(Object.entries(SETTINGS).filter(([key]) => FLAG_KEYS.includes(key)));

export const appCommand = command({
  description: "Open the interactive app",
  example: "phi",
  flags: FLAGS as typeof SETTINGS,
  async run({ cli, flags }) {
    if (!isatty(0) || !isLive(cli.stdout, cli.env)) {
      throw new UsageError('The app needs a terminal. In a script or a pipe, use: phi run "PROMPT"');
    }
    const { runApp } = await import("../../tui/app.ts");
    const sessionId = await runApp({
      host: { ...cli.host(), signal: cli.signal },
      loadSettings: (host) => enterSettings(cli, flags, host),
      describeMetrics: async (metrics) => (await import("../metrics-text.ts")).showText(metrics),
    });
    if (sessionId) cli.notice({ level: "info", message: `To go on with this session: phi --session ${sessionId}` });
  },
});
