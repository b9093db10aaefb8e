import { type Cli, SIGNALS } from "../../command/cli.ts";
import type { Notice } from "../../core/events.ts";
import { SETTINGS } from "../../features/index.ts";
import type { JobResult } from "../../job/result.ts";
import { duration } from "../../settings/schemas.ts";
import { inScope, option } from "../../settings/setting.ts";
import { formatDuration, oneLine, plural } from "../../util/text.ts";

/** The flags of `phi run` for a command that runs many jobs. */
export const RUN_FLAGS = inScope(SETTINGS, "many");

export const DRAIN_FLAG = {
  // Within the 30 s that Kubernetes and ECS give before they kill.
  drain: option(duration, {
    value: "DURATION",
    help: "How long runs may go on after SIGTERM",
    default: 25_000,
    shownDefault: "25s",
  }),
};

/** The log line for a job that has ended. */
export function endNotice(name: string, { exitCode, durationMs, error }: JobResult): Notice {
  const line = `${name}: exit ${exitCode} after ${formatDuration(durationMs)}. ${error?.message ?? ""}`;
  return { level: exitCode === 0 ? "info" : "warning", message: oneLine(line, 600) };
}

/** Fires after `drainMs` or at a further signal, and at once if nobody would read the results. */
export function drainDeadline(cli: Cli, drainMs: number, runs: number): AbortSignal {
  const deadline = new AbortController();
  const stop = (): void => deadline.abort();
  setTimeout(stop, cli.stdout.broken ? 0 : drainMs);
  for (const signal of Object.keys(SIGNALS)) process.on(signal, stop);
  cli.signal.addEventListener("abort", stop);
  if (runs > 0) {
    const message = `Waiting up to ${formatDuration(drainMs)} for ${plural(runs, "run")}. A signal ends the wait.`;
    cli.log.info(message);
  }
  return deadline.signal;
}
