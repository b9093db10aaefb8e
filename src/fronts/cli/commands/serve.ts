import type { Cli } from "../../../command/cli.ts";
import { command } from "../../../command/command.ts";
import type { AgentEvent, Notice } from "../../../core/events.ts";
import { configuredMcpServers } from "../../../features/mcp/servers.ts";
import { chooseModel } from "../../../job/model.ts";
import { Interrupted } from "../../../job/result.ts";
import { runJob } from "../../../job/run-job.ts";
import type { Settings } from "../../../settings/index.ts";
import { choice, count, scalar, text } from "../../../settings/schemas.ts";
import { option, type Values, withDefaults } from "../../../settings/setting.ts";
import { untilAborted } from "../../../util/async.ts";
import { UsageError } from "../../../util/errors.ts";
import type { RunJob, RunPool } from "../../serve/runs.ts";
import type { Endpoint } from "../../serve/server.ts";
import { DRAIN_FLAG, drainDeadline, endNotice, RUN_FLAGS } from "../many-jobs.ts";

const MAX_PORT = 65_535;

const SERVE_FLAGS = {
  transport: option(() => choice(["stdio", "http"]), { value: "NAME", help: "stdio or http", shownDefault: "stdio" }),
  port: option(
    () =>
      scalar(`a port from 0 to ${MAX_PORT}`, (given) =>
        /^\d+$/.test(given) && Number(given) <= MAX_PORT ? Number(given) : undefined,
      ),
    { value: "N", help: "The port for http; 0 picks a free one", default: 3000 },
  ),
  host: option(text, {
    value: "ADDRESS",
    help: "The address for http; any but loopback needs PHI_SERVE_TOKEN",
    default: "127.0.0.1",
  }),
  concurrency: option(count, { value: "N", help: "Runs at once; further calls wait", default: 32 }),
  ...DRAIN_FLAG,
};

export const serveCommand = command({
  meta: { description: "Be an MCP server whose one tool, run, does what phi run does under the flags given here" },
  example: "phi serve --mode read-only\nphi serve --transport http --port 3000 --max-turns 50",
  flags: { ...SERVE_FLAGS, ...RUN_FLAGS },
  async run({ data: { cli, flags } }) {
    const { transport, port, host, concurrency, drain, ...runFlags } = flags;
    const wantsHttp = port !== undefined || host !== undefined;
    if (wantsHttp && transport === "stdio") throw new UsageError("--port and --host need --transport http.");
    const given = { transport: wantsHttp ? "http" : transport, port, host, concurrency, drain } as const;
    const options = withDefaults(SERVE_FLAGS, given);

    const settings = await cli.enterSettings(runFlags);
    // What would fail every call fails now.
    await chooseModel(settings, cli.environment());
    await configuredMcpServers(settings, cli.signal);

    const { RunPool } = await import("../../serve/runs.ts");
    const pool = new RunPool(jobRunner(cli, settings), options.concurrency);
    cli.graceMs += options.drain;
    const endpoint = await listen(cli, pool, options);
    await untilAborted(endpoint.ended ?? new Promise(() => {}), cli.signal).catch(() => {});

    const allEnded = await pool.drain(drainDeadline(cli, options.drain, pool.size));
    await endpoint.close();
    if (allEnded) return 0;
    return cli.signal.reason instanceof Interrupted ? cli.signal.reason.exitCode : 1;
  },
});

function jobRunner(cli: Cli, settings: Settings): RunJob {
  const notice = (each: Notice): void => void (each.level !== "info" && cli.notice(each));
  return async ({ prompt, session, signal, onEvent }) => {
    const renderer = { onEvent: (event: AgentEvent) => (event.type === "notice" ? notice(event) : onEvent(event)) };
    const { result } = await runJob({ ...settings, session }, prompt, cli.environment({ signal, notice, renderer }));
    cli.notice(endNotice(result.sessionId ?? "A run", result));
    return result;
  };
}

async function listen(
  cli: Cli,
  pool: RunPool,
  { transport, host, port }: Values<typeof SERVE_FLAGS>,
): Promise<Endpoint> {
  if (transport !== "http") {
    const { serveStdio } = await import("../../serve/stdio.ts");
    cli.log.info("Serving MCP on standard input and output.");
    return serveStdio(pool, { input: Bun.stdin.stream(), write: (line) => cli.stdout.write(line) });
  }
  const { serveHttp } = await import("../../serve/http.ts");
  const endpoint = serveHttp(pool, { host, port, token: cli.env.PHI_SERVE_TOKEN?.trim() });
  // Not a notice, which --quiet would hide from a script that waits for the port.
  await cli.stderr.write(`Serving MCP at ${endpoint.url}\n`);
  return endpoint;
}
