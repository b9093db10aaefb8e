import { resolve } from "node:path";
import { LogLevels } from "consola/core";
import { command } from "../../../command/command.ts";
import { Interrupted } from "../../../job/result.ts";
import type { SettingsLayer } from "../../../settings/index.ts";
import type { SettingTable } from "../../../settings/setting.ts";
import { RUN_FLAGS } from "../many-jobs.ts";

/** These are for a job that ends in one result, and have no meaning from prompt to prompt. */
const FOR_ONE_JOB = new Set(["tries", "escalate", "race", "hide", "ifFailing", "noVerifyFirst"]);
const ACP_FLAGS = Object.fromEntries(
  Object.entries(RUN_FLAGS).filter(([key]) => !FOR_ONE_JOB.has(key)),
) as typeof RUN_FLAGS;

/** A session has a directory of its own, perhaps a stranger's, which must not decide what `--config org.yaml` means. */
function withAbsolutePaths(flags: SettingsLayer, base: string): SettingsLayer {
  const table: SettingTable = ACP_FLAGS;
  const absolute = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(absolute);
    return typeof value === "string" && !value.startsWith("~") ? resolve(base, value) : value;
  };
  return Object.fromEntries(
    Object.entries(flags).map(([key, value]) => [key, table[key]?.path ? absolute(value) : value]),
  );
}

export const acpCommand = command({
  meta: { description: "Be driven by an editor or a program, over the Agent Client Protocol on stdin and stdout" },
  example: "phi acp\nphi acp --mode read-only --max-cost 2",
  flags: ACP_FLAGS,
  async run({ data: { cli, flags } }) {
    if (flags.quiet) cli.log.level = LogLevels.warn;
    const { serveAcp } = await import("../../acp/server.ts");
    await serveAcp({
      flags: withAbsolutePaths(flags, resolve(cli.cwd, flags.cwd ?? ".")),
      environment: { ...cli.environment(), signal: cli.signal },
      input: Bun.stdin.stream(),
      write: (line) => cli.stdout.write(line),
    });
    return cli.signal.reason instanceof Interrupted ? cli.signal.reason.exitCode : 0;
  },
});
